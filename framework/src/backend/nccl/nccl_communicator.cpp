#include "backend/nccl/nccl_communicator.hpp"

#include <utility>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "core/errors.hpp"
#include "core/format.hpp"
#include "core/poll.hpp"
#include "core/text.hpp"

namespace dtest {
namespace {

ncclDataType_t native_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::int8: return ncclInt8;
    case Dtype::uint8: return ncclUint8;
    case Dtype::int32: return ncclInt32;
    case Dtype::uint32: return ncclUint32;
    case Dtype::int64: return ncclInt64;
    case Dtype::uint64: return ncclUint64;
    case Dtype::float16: return ncclFloat16;
    case Dtype::bfloat16: return ncclBfloat16;
    case Dtype::float32: return ncclFloat32;
    case Dtype::float64: return ncclFloat64;
    // By number: a binary built with a header from before 2.24 may run on a library that has them.
    case Dtype::float8_e4m3: return static_cast<ncclDataType_t>(10);
    case Dtype::float8_e5m2: return static_cast<ncclDataType_t>(11);
    default: throw Error(fmt::format("NCCL has no {}", name(dtype)));
  }
}

ncclRedOp_t built_in_op(Op op) {
  switch (op) {
    case Op::prod: return ncclProd;
    case Op::min: return ncclMin;
    case Op::max: return ncclMax;
    case Op::avg: return ncclAvg;
    default: return ncclSum;
  }
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(bool blocking, CudaRuntime& runtime) : blocking_(blocking), runtime_(runtime) {}
  ~NcclCommunicator() override { abort(); }

  /// Apart from the constructor, so that the destructor aborts the handle that a failed start leaves.
  void start(MPI_Comm group) {
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(group, &rank);
    MPI_Comm_size(group, &size);
    const ncclUniqueId id = share_unique_id(group);
    const DeviceGuard guard{runtime_, runtime_.own_device()};
    if (blocking_) return finish(ncclCommInitRank(&comm_, size, id, rank), "ncclCommInitRank");
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    finish(ncclCommInitRankConfig(&comm_, size, id, rank, &config), "ncclCommInitRankConfig");
  }

  void all_reduce(View input, View output, Op op, const ShouldStop& should_stop) override {
    const DeviceGuard guard{runtime_, runtime_.own_device()};
    const ncclDataType_t type = native_type(input.dtype);
    ncclRedOp_t reduction = built_in_op(op);
    if (op == Op::premulsum) {
      u64 scalar = encode(format_of(input.dtype), input.scalar);  // little-endian, as every CUDA host is
      check_nccl(ncclRedOpCreatePreMulSum(&reduction, &scalar, type, ncclScalarHostImmediate, comm_),
                 "ncclRedOpCreatePreMulSum");
    }
    runtime_.mark_collective();
    in_flight_ = true;
    const ncclResult_t queued =
        ncclAllReduce(input.data, output.data, input.count, type, reduction, comm_, runtime_.stream());
    in_flight_ = queued != ncclInvalidArgument;
    // A non-blocking communicator launches from another thread. Until then the stream is out of bounds.
    finish(queued, "ncclAllReduce", should_stop);
    poll([&] {
      const bool done = runtime_.stream_is_idle();
      check_nccl(state(), "ncclAllReduce");
      if (!done && should_stop()) throw Cancelled{};
      return done;
    });
    in_flight_ = false;
    if (op == Op::premulsum) check_nccl(ncclRedOpDestroy(reduction, comm_), "ncclRedOpDestroy");
  }

  // This comes before the test's buffers go, as freeing them would wait for the stuck kernel.
  [[nodiscard]] bool recover() override {
    if (in_flight_ || state() != ncclSuccess) abort();
    return comm_ != nullptr;
  }

  void close() override {
    finish(ncclCommFinalize(comm_), "ncclCommFinalize");
    check_nccl(ncclCommDestroy(std::exchange(comm_, nullptr)), "ncclCommDestroy");
  }

 private:
  [[nodiscard]] ncclResult_t state() const {
    ncclResult_t result = ncclSuccess;
    const ncclResult_t asked = ncclCommGetAsyncError(comm_, &result);
    return asked == ncclSuccess ? result : asked;
  }

  /// Polls in both modes, as NCCL_COMM_BLOCKING overrides the configuration.
  void finish(ncclResult_t started, const char* call, const ShouldStop& should_stop = {}) const {
    check_nccl(started, call);
    poll([&] {
      const ncclResult_t now = state();
      check_nccl(now, call);
      if (now == ncclInProgress && should_stop && should_stop()) throw Cancelled{};
      return now != ncclInProgress;
    });
  }

  void abort() {
    if (comm_ != nullptr) ncclCommAbort(std::exchange(comm_, nullptr));
  }

  bool blocking_;
  bool in_flight_ = false;
  CudaRuntime& runtime_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  const char* last = ncclGetLastError(nullptr);
  const std::string_view detail = trimmed(last == nullptr ? "" : last);
  throw LibraryError(
      fmt::format("{} failed with NCCL error {}: {}{}{}", call, static_cast<int>(result),
                  ncclGetErrorString(result), detail.empty() ? "" : "\nNCCL's last warning: ", detail),
      result);
}

ncclUniqueId share_unique_id(MPI_Comm group) {
  int rank = 0;
  MPI_Comm_rank(group, &rank);
  ncclUniqueId id{};
  if (rank == 0) check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  check_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, group), "MPI_Bcast");
  return id;
}

std::unique_ptr<Communicator> connect_nccl(MPI_Comm group, bool blocking, CudaRuntime& runtime) {
  auto communicator = std::make_unique<NcclCommunicator>(blocking, runtime);
  communicator->start(group);
  return communicator;
}

}  // namespace dtest
