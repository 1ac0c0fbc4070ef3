namespace dtest::monitor::nvtx {

void install() {}

}  // namespace dtest::monitor::nvtx
