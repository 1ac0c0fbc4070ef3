#include "monitor/nvtx.hpp"

#include <nvtx3/nvToolsExt.h>

namespace dtest::monitor {

NvtxRange::NvtxRange(const char* name) { nvtxRangePushA(name); }
NvtxRange::~NvtxRange() { nvtxRangePop(); }

}  // namespace dtest::monitor
