#include "monitor/nvtx.hpp"

namespace dtest::monitor {

NvtxRange::NvtxRange(const char* /*name*/) {}
NvtxRange::~NvtxRange() = default;

}  // namespace dtest::monitor
