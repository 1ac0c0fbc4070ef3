#include "nccl/collective.hpp"

#include "cudart/status.hpp"
#include "cudart/streams.hpp"
#include "nccl/group.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

/// A rank that fails on the device never takes part, so its peers wait.
Step guard(const CommunicatorPtr& comm, FaultKind fault, Step step) {
  return [comm, fault, step = std::move(step), reported = false]() mutable {
    if (comm->aborted()) return true;
    if (fault == FaultKind::sticky_error) {
      raise_sticky_error(cudaErrorIllegalAddress);
      return true;
    }
    if (fault == FaultKind::async_error) {
      if (!std::exchange(reported, true))
        comm->set_error(fail(ncclRemoteError, "injected fault: async_error"));
      return false;
    }
    return step();
  };
}

}  // namespace

ncclResult_t check_usable(Communicator& comm, const char* call) {
  if (const ncclResult_t result = comm.check_ready(call); result != ncclSuccess) return result;
  if (comm.finalized) misuse("{} on a finalized communicator", call);
  return ncclSuccess;
}

ncclResult_t launch_collective(const CommunicatorPtr& comm, cudaStream_t handle, FaultKind fault, Step step,
                               const char* call) {
  if (const ncclResult_t result = check_cuda(); result != ncclSuccess) return result;
  if (fault == FaultKind::enqueue_error) return fail(ncclInternalError, "injected fault: enqueue_error");
  const auto stream = use_stream(handle, comm->device, call);
  if (device_of(*stream) != comm->device) {
    misuse("{}: the stream is on device {}, but the communicator was created on device {}", call,
           device_of(*stream), comm->device);
  }
  const auto start = [comm, stream, fault, guarded = guard(comm, fault, std::move(step))]() -> Completion {
    if (fault == FaultKind::stuck_stream) freeze(*stream);
    comm->launch(stream, guarded);
    // Connections are made on first use, which holds up the host until every peer has got there too.
    const Fabric* fabric = comm->fabric.get();
    fabric->connect();
    return [fabric] { return fabric->all_connected() ? ncclSuccess : ncclInProgress; };
  };
  if (comm->size > 1) return defer({comm, stream, start});
  // NCCL launches for a lone rank at once, even inside a group.
  start();
  return ncclSuccess;
}

bool signatures_agree(const Communicator& comm, const char* call) {
  const Signature& mine = comm.fabric->port(comm.rank).signature;
  for (int rank = 0; rank < comm.size; ++rank) {
    const Signature& theirs = comm.fabric->port(rank).signature;
    if (theirs == mine) continue;
    complain("{} hangs: rank {} passed count {}, type {}, op {}, but rank {} passed count {}, type {}, op {}",
             call, comm.rank, mine.count, mine.type, mine.op, rank, theirs.count, theirs.type, theirs.op);
    return false;
  }
  return true;
}

}  // namespace standin
