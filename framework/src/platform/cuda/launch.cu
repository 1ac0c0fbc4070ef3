// The kernels' handles. Launching through cudaLaunchKernel keeps all other CUDA code in plain C++.
#include "platform/cuda/kernels.cu"

#include "platform/cuda/launch.hpp"

namespace dtest::cuda {

Kernels general_kernels() {
  return {reinterpret_cast<const void*>(&dtest_fill), reinterpret_cast<const void*>(&dtest_verify)};
}

Kernels pack_kernels() {
  return {reinterpret_cast<const void*>(&dtest_fill_packs),
          reinterpret_cast<const void*>(&dtest_verify_packs)};
}

}  // namespace dtest::cuda
