// The kernels' handles. Launching through cudaLaunchKernel keeps all other CUDA code in plain C++.
#include "platform/cuda/kernels.cu"

#include "platform/cuda/launch.hpp"

namespace dtest::cuda {

const void* fill_kernel() { return reinterpret_cast<const void*>(&dtest_fill); }
const void* verify_kernel() { return reinterpret_cast<const void*>(&dtest_verify); }

}  // namespace dtest::cuda
