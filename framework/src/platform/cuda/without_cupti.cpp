namespace dtest::monitor::cupti {

void install() {}

}  // namespace dtest::monitor::cupti
