// CMake builds this in the place of platform/cuda and of NCCL's backend.
#include "backend/registry.hpp"
#include "platform/registry.hpp"

namespace dtest {

void add_cuda_platform(std::vector<PlatformEntry>& /*platforms*/) {}
std::optional<BackendEntry> nccl_entry() { return std::nullopt; }

}  // namespace dtest
