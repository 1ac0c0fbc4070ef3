// The NCCL that is loaded. dtest links only to what 2.18 has, and looks up newer calls by name.
#pragma once

#include <nccl.h>

#include <set>
#include <span>

#include <dtest/backend.hpp>

#include "backend/nccl/nccl_log.hpp"

namespace dtest {

/// Throws LibraryError, or DeviceLost if the cause is an error that CUDA never clears. ncclInProgress is no
/// error.
void check_nccl(ncclResult_t result, const char* call);

/// "2.28.9"
std::string nccl_version_text(int version);

/// What the communicators of a process share.
class NcclLibrary {
 public:
  explicit NcclLibrary(const BackendSetup& setup);
  NcclLibrary(const NcclLibrary&) = delete;
  NcclLibrary& operator=(const NcclLibrary&) = delete;
  ~NcclLibrary() { static_cast<void>(log.take()); }  // The user gets NCCL's last lines too.

  const int version;
  NcclLog& log;

  /// Before each communicator is made.
  void prepare();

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

  /// What it means if NCCL finds no algorithm for the latest operation.
  enum class Refusal : std::uint8_t { error, skips_call, skips_collective } refusal = Refusal::error;
  /// As `check_nccl`, for an operation. Throws Unsupported if what dtest forced cannot do it.
  void check_operation(ncclResult_t result, const char* call) const;

  /// For each communicator that has made a call since the last `observe`, whether NCCL has run one of its
  /// calls on LL128.
  std::set<std::shared_ptr<bool>> callers;
  [[nodiscard]] Observations observe();

  /// Device memory for the all-reduce that stands for a barrier.
  [[nodiscard]] void* barrier_byte() const { return barrier_byte_.get(); }

  /// From ncclMemAlloc; null before 2.19.
  [[nodiscard]] Memory allocate(std::size_t bytes);
  /// The whole block from `allocate` that holds the buffer, or else the buffer itself.
  [[nodiscard]] std::span<std::byte> block_of(View buffer) const;

 private:
  ncclResult_t (*allocate_)(void**, std::size_t) = nullptr;
  ncclResult_t (*free_)(void*) = nullptr;
  std::vector<std::pair<std::weak_ptr<void>, std::span<std::byte>>> blocks_;
  std::unique_ptr<void, cudaError_t (*)(void*)> barrier_byte_{nullptr, cudaFree};
};

}  // namespace dtest
