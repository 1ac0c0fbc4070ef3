// CMake builds this in the place of platform/hip.
#include "platform/vendor.hpp"

namespace dtest {

constinit const GpuVendor gpu_vendor = nvidia;

}  // namespace dtest
