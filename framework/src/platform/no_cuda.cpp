#include "platform/runtime.hpp"

namespace dtest {

std::unique_ptr<Runtime> make_cuda_runtime() { return nullptr; }

}  // namespace dtest
