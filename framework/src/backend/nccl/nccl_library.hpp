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

// The next two have the layouts of types that only newer headers have.

/// ncclWaitSignalDesc_t
struct NcclSignalWait {
  int count;
  int peer;
  int signal = 0;
  int context = 0;
};

/// ncclCollConfig_t as of 2.31.2. Later versions only add to its end.
struct NcclCallConfig {
  std::size_t size = sizeof(NcclCallConfig);
  unsigned magic = 0xcafebeef;
  unsigned version = 23102;
  void* extensions = nullptr;
  int min_ctas = NCCL_CONFIG_UNDEF_INT;
  int max_ctas = NCCL_CONFIG_UNDEF_INT;
  int nvls_ctas = NCCL_CONFIG_UNDEF_INT;
  int cga_cluster_size = NCCL_CONFIG_UNDEF_INT;
  const char* kernel = nullptr;
  /// With 1, a kernel that the machine lacks would be an error, which costs the communicator. The log shows
  /// which one ran.
  int insists = 0;
  int cta_policy = NCCL_CONFIG_UNDEF_INT;
  std::uint64_t profiler_tag = 0;
};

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

  template <class... Arguments>
  using Function = ncclResult_t (*)(Arguments...);
  template <class... Rest>
  using Mover = Function<const void*, void*, std::size_t, ncclDataType_t, Rest...>;
  template <class... Rest>
  using Configured = Mover<Rest..., ncclComm_t, cudaStream_t, const NcclCallConfig*>;

  // Null where the library is too old. A window is a void*.
  Mover<ncclComm_t, cudaStream_t> all_to_all = nullptr;
  using Sizes = const std::size_t*;
  Function<const void*, Sizes, Sizes, void*, Sizes, Sizes, ncclDataType_t, ncclComm_t, cudaStream_t>
      all_to_all_v = nullptr;
  Mover<int, ncclComm_t, cudaStream_t> gather = nullptr;
  Mover<int, ncclComm_t, cudaStream_t> scatter = nullptr;
  Configured<ncclRedOp_t> all_reduce_config = nullptr;
  Configured<int> broadcast_config = nullptr;
  Configured<ncclRedOp_t, int> reduce_config = nullptr;
  Configured<> all_gather_config = nullptr;
  Configured<ncclRedOp_t> reduce_scatter_config = nullptr;
  Configured<> all_to_all_config = nullptr;
  Configured<int> gather_config = nullptr;
  Configured<int> scatter_config = nullptr;
  Function<const void*, std::size_t, ncclDataType_t, int, void*, std::size_t, int, int, unsigned, ncclComm_t,
           cudaStream_t>
      put_signal = nullptr;
  Function<int, int, int, unsigned, ncclComm_t, cudaStream_t> signal = nullptr;
  Function<int, NcclSignalWait*, ncclComm_t, cudaStream_t> wait_signal = nullptr;
  Function<ncclComm_t, void*, std::size_t, void**> register_buffer = nullptr;
  Function<ncclComm_t, void*> deregister_buffer = nullptr;
  Function<ncclComm_t, void*, std::size_t, void**, int> register_window = nullptr;
  Function<ncclComm_t, void*> deregister_window = nullptr;
  Function<ncclComm_t*, int, int, int, ncclUniqueId*, ncclConfig_t*> init_scalable = nullptr;
  Function<ncclComm_t, int*, int, ncclComm_t*, ncclConfig_t*, int> shrink = nullptr;
  Function<ncclComm_t, ncclUniqueId*> id_for_growing = nullptr;
  Function<ncclComm_t, int, const ncclUniqueId*, int, ncclComm_t*, ncclConfig_t*> grow = nullptr;
  Function<ncclComm_t, int> revoke = nullptr;
  Function<ncclComm_t, int> suspend = nullptr;
  Function<ncclComm_t> resume = nullptr;
  Function<ncclComm_t, int, std::uint64_t*> memory_stats = nullptr;

  /// What it means if NCCL finds no algorithm for the latest operation.
  enum class Refusal : std::uint8_t { error, skips_call, skips_collective } refusal = Refusal::error;
  bool is_one_sided = false;  ///< Whether the latest operation is.
  /// As `check_nccl`, for an operation. Throws Unsupported if what dtest forced cannot do it.
  void check_operation(ncclResult_t result, const char* call) const;

  /// What the log has shown of one communicator.
  struct Shown {
    bool ll128 = false;
    bool copy_engines = false;
  };
  /// The communicators that have made a call since the last `observe`.
  std::set<std::shared_ptr<Shown>> callers;
  /// Those of the calls that asked for copy engines, on a version that does not name their path.
  std::set<ObservedCall> unnamed_copies;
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
