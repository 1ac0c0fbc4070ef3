#include "nccl/group.hpp"

#include "common/wait.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

struct Group {
  int depth = 0;
  ncclResult_t error = ncclSuccess;
  std::vector<Deferred> calls;
};

thread_local Group group;

ncclResult_t poll_all(const std::vector<Deferred>& calls) {
  ncclResult_t overall = ncclSuccess;
  for (const auto& call : calls) {
    const ncclResult_t result = call.comm->poll();
    if (is_error(result)) return result;
    if (result == ncclInProgress) overall = result;
  }
  return overall;
}

ncclResult_t start(const std::vector<Deferred>& calls) {
  if (calls.empty()) return ncclSuccess;
  for (const auto& call : calls) {
    if (call.comm->aborted()) misuse("a group ended after one of its communicators was destroyed");
    call.comm->add_pending(call.start(), call.stream);
  }
  if (!calls.front().comm->blocking) return ncclInProgress;
  ncclResult_t result = poll_all(calls);
  if (result == ncclInProgress) wait_until([&] { return (result = poll_all(calls)) != ncclInProgress; });
  return result;
}

}  // namespace

ncclResult_t defer(Deferred call) {
  if (!group.calls.empty() && group.calls.front().comm->blocking != call.comm->blocking) {
    return fail(ncclInvalidArgument, "a group cannot mix blocking and non-blocking communicators");
  }
  group.calls.push_back(std::move(call));
  return ncclSuccess;
}

void open_group() { ++group.depth; }

ncclResult_t close_group(ncclResult_t result) {
  if (is_error(result)) group.error = result;
  if (--group.depth > 0) return result;
  const Group closed = std::exchange(group, {});
  if (closed.error == ncclSuccess) return start(closed.calls);
  for (const auto& call : closed.calls) {
    if (!call.comm->blocking) call.comm->set_error(closed.error);
  }
  return closed.error;
}

ncclResult_t communicator_call(ncclComm_t handle,
                               const std::function<ncclResult_t(const CommunicatorPtr&)>& body) {
  return grouped_call([&] {
    if (handle == nullptr) return fail(ncclInvalidArgument, "the communicator is null");
    const auto comm = communicators().at(handle);
    const ncclResult_t result = body(comm);
    if (is_error(result) && !comm->blocking) comm->set_error(result);
    return result;
  });
}

}  // namespace standin

using namespace standin;

ncclResult_t ncclGroupStart() {
  open_group();
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group.depth == 0) return fail(ncclInvalidUsage, "ncclGroupEnd without ncclGroupStart");
  return close_group(ncclSuccess);
}
