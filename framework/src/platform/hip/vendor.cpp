#include "platform/vendor.hpp"

namespace dtest {

constinit const GpuVendor gpu_vendor{"hip", "HIP", "RCCL", "AMD", "HIP_VISIBLE_DEVICES"};

}  // namespace dtest
