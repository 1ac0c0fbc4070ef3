#include <nvtx3/nvToolsExt.h>

#include "monitor/sources.hpp"

namespace dtest::monitor::nvtx {

void install() {
  device_tracer.push_range = [](const char* name) { nvtxRangePushA(name); };
  device_tracer.pop_range = [] { nvtxRangePop(); };
}

}  // namespace dtest::monitor::nvtx
