// CUDA with NCCL, and HIP with RCCL, build from one source. A build has one of them, and this is how it names
// it.
#pragma once

#include <string_view>

namespace dtest {

struct GpuVendor {
  std::string_view platform;
  std::string_view runtime;
  std::string_view library;
  std::string_view company;
  const char* visibility_variable;
};

inline constexpr GpuVendor nvidia{"cuda", "CUDA", "NCCL", "NVIDIA", "CUDA_VISIBLE_DEVICES"};

/// Also in a build without either.
extern const GpuVendor gpu_vendor;

inline bool is_rccl() { return gpu_vendor.library == "RCCL"; }

}  // namespace dtest
