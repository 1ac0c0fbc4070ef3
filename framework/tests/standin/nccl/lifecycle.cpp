// Questions to a communicator, and its end.

#include <csignal>

#include "common/settings.hpp"
#include "common/wait.hpp"
#include "nccl/group.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

ncclResult_t read_property(ncclComm_t handle, int* out, const int Communicator::* property,
                           const char* call) {
  if (handle == nullptr || out == nullptr) return fail(ncclInvalidArgument, "{}: an argument is null", call);
  const auto comm = communicators().at(handle);
  const ncclResult_t result = comm->check_ready(call);
  if (result == ncclSuccess) *out = (*comm).*property;
  return result;
}

ncclResult_t finalize(const CommunicatorPtr& comm) {
  if (const ncclResult_t result = comm->check_ready("ncclCommFinalize"); result != ncclSuccess) return result;
  if (std::exchange(comm->finalized, true))
    return fail(ncclInvalidArgument, "the communicator is already finalized");
  const auto start = [comm]() -> Completion {
    return [last = comm->last_launch()] {
      return peek(last) == cudaErrorNotReady ? ncclInProgress : check_cuda();
    };
  };
  return defer({comm, nullptr, start});
}

}  // namespace
}  // namespace standin

using namespace standin;

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return read_property(comm, count, &Communicator::size, "ncclCommCount");
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return read_property(comm, rank, &Communicator::rank, "ncclCommUserRank");
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return read_property(comm, device, &Communicator::device, "ncclCommCuDevice");
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm == nullptr || state == nullptr)
    return fail(ncclInvalidArgument, "ncclCommGetAsyncError: an argument is null");
  *state = communicators().at(comm)->poll();
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t handle) {
  if (handle == nullptr) return ncclSuccess;
  return communicator_call(handle, finalize);
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  if (handle == nullptr) return ncclSuccess;
  const auto comm = communicators().at(handle);
  if (const ncclResult_t result = comm->check_ready("ncclCommDestroy"); result != ncclSuccess) {
    complain("ncclCommDestroy on a busy or failed communicator leaves a group open; use ncclCommAbort");
    open_group();
    return result;
  }
  const FaultKind fault = settings().fault.at(comm->rank, comm->size);
  if (fault == FaultKind::crash_destroy) std::raise(SIGSEGV);
  if (fault == FaultKind::hang_destroy) wait_until([] { return false; });
  wait(comm->last_launch());
  comm->abort();
  communicators().remove(handle);
  return check_cuda();
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  if (handle == nullptr) return ncclSuccess;
  const auto comm = communicators().at(handle);
  comm->abort();
  // A collective has to start in order to give up, so this hangs behind whatever else blocks its stream.
  wait(comm->last_launch());
  communicators().remove(handle);
  return ncclSuccess;
}
