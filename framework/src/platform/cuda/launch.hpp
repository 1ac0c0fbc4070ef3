#pragma once

namespace dtest::cuda {

struct Kernels {
  const void* fill;    ///< Takes (oracle::Job).
  const void* verify;  ///< Takes (oracle::Job, oracle::Summary*).
};

Kernels general_kernels();
/// For a job that `oracle::can_pack`.
Kernels pack_kernels();

}  // namespace dtest::cuda
