#include "backend/nccl/nccl_communicator.hpp"

#include <utility>

#include <cuda_runtime_api.h>

#include "backend/aborts.hpp"
#include "backend/mpi/library.hpp"
#include "backend/nccl/nccl_calls.hpp"
#include "backend/nccl/nccl_config.hpp"
#include "backend/nccl/profiler/profiler.hpp"
#include "core/coverage.hpp"
#include "core/format.hpp"
#include "util/poll.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

void abort_nccl(ncclComm_t comm) {
  int device = 0;
  cudaGetDevice(&device);
  start_abort([comm, device] {
    cudaSetDevice(device);  // A new thread would otherwise make a context on device 0.
    ncclCommAbort(comm);
  });
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(CommSetup setup, NcclLibrary& library) : setup_(std::move(setup)), library_(library) {}
  ~NcclCommunicator() override {
    if (*comm_ != nullptr) abort_nccl(*comm_);
    if (starting_) static_cast<void>(comm_.release());  // NCCL's thread may still write the handle
  }

  /// Apart from the constructor, so that the destructor aborts the handle that a failed start leaves.
  /// `make(handle, config)` starts it, with the help of `parent` if there is one. False if that gives none.
  template <class Make>
  bool open(const char* call, const NcclCommunicator* parent, Make make) {
    const ScopedVariable algorithm{"NCCL_ALGO", setup_.algorithm};
    const ScopedVariable protocol{"NCCL_PROTO", setup_.protocol};
    ncclConfig_t config = make_nccl_config(setup_.options);
    if (setup_.options.net_name) library_.log.excuse_network(*setup_.options.net_name);
    starting_ = parent != nullptr;
    library_.log.around_init([&] { check_nccl(make(comm_.get(), &config), call); });
    if (parent != nullptr) parent->await(call);
    starting_ = false;
    if (*comm_ == nullptr) return false;
    await(call);
    check_nccl(ncclCommUserRank(*comm_, &rank_), "ncclCommUserRank");
    check_nccl(ncclCommCount(*comm_, &size_), "ncclCommCount");
    offers_ = library_.log.take_offers();
    return true;
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] std::vector<Offer> offers() const override {
    std::vector<Offer> safe = offers_;
    // From 2.31 NCCL's table lists LL128 even on links where NCCL shuns it, because it would corrupt data.
    if (library_.version >= 23100 && !*has_run_ll128_)
      std::erase_if(safe, [](const Offer& offer) { return offer.path.protocol == "LL128"; });
    return safe;
  }
  [[nodiscard]] void* native() const override { return *comm_; }

  void start(const Operation& operation) override {
    const monitor::OwnCall own;
    const Call& call = operation.call;
    require_provable_algorithm(call);
    ncclRedOp_t reduction = nccl_op(call.op);
    refused_ = false;
    if (call.op == Op::premulsum) {
      u64 scalar =
          encode(format_of(call.dtype), operation.input.scalar);  // little-endian, as every CUDA host is
      check_nccl(ncclRedOpCreatePreMulSum(&reduction, &scalar, nccl_type(call.dtype), ncclScalarHostImmediate,
                                          *comm_),
                 "ncclRedOpCreatePreMulSum");
      reductions_.push_back(reduction);
    }
    latest_ = nccl_name(call.collective);
    library_.refusal = refusal_of(call);
    library_.callers.insert(has_run_ll128_);
    joined_ = false;
    const ncclResult_t queued = issue({library_, *comm_, rank_, size_}, operation, reduction);
    refused_ = queued == ncclInvalidArgument;
    library_.check_operation(queued, latest_);
  }

  // A non-blocking communicator launches from another thread. Until then the stream is out of bounds.
  [[nodiscard]] bool test() override {
    const ncclResult_t now = state();
    library_.check_operation(now, latest_);
    if (now == ncclInProgress) return false;
    if (!std::exchange(joined_, true)) join();
    // A launched operation has its own copy of the scalar.
    for (const ncclRedOp_t reduction : std::exchange(reductions_, {}))
      check_nccl(ncclRedOpDestroy(reduction, *comm_), "ncclRedOpDestroy");
    return true;
  }

  [[nodiscard]] bool survived() const override { return refused_ && state() == ncclSuccess; }

  [[nodiscard]] std::unique_ptr<Communicator> split(int colour, int key, MPI_Comm /*members*/,
                                                    const CommSetup& setup) override {
    return derive("ncclCommSplit", setup, [&](ncclComm_t* made, ncclConfig_t* config) {
      return ncclCommSplit(*comm_, colour < 0 ? NCCL_SPLIT_NOCOLOR : colour, key, made, config);
    });
  }

  [[nodiscard]] std::unique_ptr<Communicator> shrink(const std::vector<int>& excluded, MPI_Comm /*members*/,
                                                     const CommSetup& setup) override {
    std::vector<int> list = excluded;  // NCCL sorts it
    return derive("ncclCommShrink", setup, [&](ncclComm_t* made, ncclConfig_t* config) {
      return library_.shrink(*comm_, list.data(), static_cast<int>(list.size()), made, config, 0);
    });
  }

  void register_buffer(View buffer) override {
    void* handle = nullptr;
    const std::span<std::byte> block = library_.block_of(buffer);
    check_nccl(library_.register_buffer(*comm_, block.data(), block.size(), &handle), "ncclCommRegister");
    if (handle != nullptr) registrations_.push_back(handle);
  }

  void close() override {
    for (void* handle : registrations_)
      check_nccl(library_.deregister_buffer(*comm_, handle), "ncclCommDeregister");
    check_nccl(ncclCommFinalize(*comm_), "ncclCommFinalize");
    await("ncclCommFinalize");
    check_nccl(ncclCommDestroy(std::exchange(*comm_, nullptr)), "ncclCommDestroy");
  }

 private:
  [[nodiscard]] ncclResult_t state() const {
    ncclResult_t result = ncclSuccess;
    const ncclResult_t asked = ncclCommGetAsyncError(*comm_, &result);
    return asked == ncclSuccess ? result : asked;
  }

  /// Polls in both modes, as NCCL_COMM_BLOCKING overrides the configuration.
  void await(const char* call) const {
    poll([&] {
      const ncclResult_t now = state();
      check_nccl(now, call);
      return now != ncclInProgress;
    });
    join();
  }

  /// Before 2.26.2, asking for the state does not join the thread that made a non-blocking call, and the next
  /// blocking call then crashes. Any call that needs the communicator to be ready joins it.
  void join() const {
    int size = 0;
    if (library_.version < 22602) check_nccl(ncclCommCount(*comm_, &size), "ncclCommCount");
    if (library_.version >= 21803) return;
    // Until its next group starts, the thread would refuse to finalize or split a blocking communicator.
    check_nccl(ncclGroupStart(), "ncclGroupStart");
    check_nccl(ncclGroupEnd(), "ncclGroupEnd");
  }

  /// Before 2.24 NCCL runs its ring in place of an algorithm that it lacks. Every machine has rings and
  /// trees.
  void require_provable_algorithm(const Call& call) const {
    const std::string& algorithm = setup_.algorithm;
    if (library_.version >= 22400 || library_.log.names_paths() || algorithm.empty() || algorithm == "ring" ||
        algorithm == "tree" || !needs_algorithm(call, size_))
      return;
    throw Unsupported(
        "this NCCL runs its ring in silence where it lacks the algorithm, and this run cannot see which ran",
        true);
  }

  [[nodiscard]] NcclLibrary::Refusal refusal_of(const Call& call) const {
    using enum NcclLibrary::Refusal;
    if (!forced_) return error;
    // What NVLS and PAT lack never gets this far. What CollNet can reduce is up to its plugin.
    const bool depends_on_data = setup_.algorithm.starts_with("collnet") && reduces(call.collective) &&
                                 (call.dtype != Dtype::float32 || call.op != Op::sum);
    return depends_on_data ? skips_call : skips_collective;
  }

  template <class Make>
  std::unique_ptr<Communicator> derive(const char* call, const CommSetup& setup, Make make) const {
    auto made = std::make_unique<NcclCommunicator>(setup, library_);
    return made->open(call, this, make) ? std::move(made) : nullptr;
  }

  CommSetup setup_;
  NcclLibrary& library_;
  /// A call that the cluster's own NCCL_ALGO or NCCL_PROTO rules out would fail in real jobs, so it is no
  /// skip.
  bool forced_ = !setup_.algorithm.empty() || (!setup_.protocol.empty() && environment("NCCL_ALGO").empty());
  std::unique_ptr<ncclComm_t> comm_ = std::make_unique<ncclComm_t>();
  int rank_ = 0;
  int size_ = 0;
  bool starting_ = false;
  bool refused_ = false;
  bool joined_ = true;
  std::vector<Offer> offers_;
  std::shared_ptr<bool> has_run_ll128_ = std::make_shared<bool>(false);
  const char* latest_ = "NCCL";
  std::vector<ncclRedOp_t> reductions_;
  std::vector<void*> registrations_;
};

}  // namespace

ncclUniqueId share_unique_id(MPI_Comm group) {
  int rank = 0;
  MPI_Comm_rank(group, &rank);
  ncclUniqueId id{};
  if (rank == 0) check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  check_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, group), "MPI_Bcast");
  return id;
}

std::unique_ptr<Communicator> connect_nccl(MPI_Comm group, const CommSetup& setup, NcclLibrary& library) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(group, &rank);
  MPI_Comm_size(group, &size);
  library.prepare();
  const ncclUniqueId id = share_unique_id(group);
  // The plain form is what most applications call.
  const bool plain = setup.options == CommOptions{.blocking = true};
  auto made = std::make_unique<NcclCommunicator>(setup, library);
  made->open(plain ? "ncclCommInitRank" : "ncclCommInitRankConfig", nullptr,
             [&](ncclComm_t* comm, ncclConfig_t* config) {
               return plain ? ncclCommInitRank(comm, size, id, rank)
                            : ncclCommInitRankConfig(comm, size, id, rank, config);
             });
  return made;
}

}  // namespace dtest
