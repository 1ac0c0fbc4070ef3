// The NCCL that is loaded. dtest links only to what 2.18 has, and looks up newer calls by name.
#pragma once

#include <nccl.h>

#include <dtest/backend.hpp>

namespace dtest {

/// Throws LibraryError. ncclInProgress is no error.
void check_nccl(ncclResult_t result, const char* call);

/// "2.28.9"
std::string nccl_version_text(int version);

/// What the communicators of a process share.
class NcclLibrary {
 public:
  NcclLibrary();

  int version = 0;

  // Null where the library is too old.
  ncclResult_t (*all_to_all)(const void*, void*, std::size_t, ncclDataType_t, ncclComm_t,
                             cudaStream_t) = nullptr;
  ncclResult_t (*gather)(const void*, void*, std::size_t, ncclDataType_t, int, ncclComm_t,
                         cudaStream_t) = nullptr;
  ncclResult_t (*scatter)(const void*, void*, std::size_t, ncclDataType_t, int, ncclComm_t,
                          cudaStream_t) = nullptr;
  ncclResult_t (*shrink)(ncclComm_t, int*, int, ncclComm_t*, ncclConfig_t*, int) = nullptr;
  ncclResult_t (*register_buffer)(ncclComm_t, void*, std::size_t, void**) = nullptr;
  ncclResult_t (*deregister_buffer)(ncclComm_t, void*) = nullptr;

  /// Whether the latest operation had its algorithm or protocol forced by dtest.
  bool forced = false;
  /// As `check_nccl`, for an operation. Throws Unsupported if what was forced cannot do it.
  void check_operation(ncclResult_t result, const char* call) const;

  /// Device memory for the all-reduce that stands for a barrier.
  void* barrier_byte();

 private:
  std::unique_ptr<void, cudaError_t (*)(void*)> barrier_byte_{nullptr, cudaFree};
};

}  // namespace dtest
