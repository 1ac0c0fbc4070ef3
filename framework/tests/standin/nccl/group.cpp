#include "nccl/group.hpp"

#include <algorithm>

#include "common/wait.hpp"
#include "cudart/capture.hpp"
#include "nccl/debug.hpp"
#include "nccl/group_thread.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

/// Either a call that is not an operation, or all of one communicator's operations.
struct Deferred {
  CommunicatorPtr comm;
  std::function<Completion()> start;
  Batch batch;
};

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

auto message_links(const Communicator& comm) {
  return std::ranges::count(comm.links, true, &Link::for_messages);
}

ncclResult_t start(std::vector<Deferred>& calls) {
  crash_if_unjoined();
  if (calls.empty()) return ncclSuccess;
  const bool blocking = calls.front().comm->options.blocking;
  ncclResult_t refusal = ncclSuccess;
  for (auto& call : calls) {
    if (call.comm->aborted()) misuse("a group ended after one of its communicators was destroyed");
    if (refusal == ncclSuccess) refusal = plan_batch(*call.comm, call.batch);
  }
  if (refusal != ncclSuccess && blocking) return refusal;
  for (const auto& call : calls) {
    if (refusal != ncclSuccess) {
      call.comm->add_pending([refusal] { return refusal; }, {});
      continue;
    }
    const auto links = message_links(*call.comm);
    call.comm->add_pending(call.start ? call.start() : launch(call.comm, call.batch), call.batch.streams);
    if (!blocking) note_nonblocking_call(*call.comm, !call.start, message_links(*call.comm) != links);
  }
  if (!blocking) return ncclInProgress;
  if (!calls.front().start) forget_nonblocking_group();
  ncclResult_t result = poll_all(calls);
  if (result == ncclInProgress) wait_until([&] { return (result = poll_all(calls)) != ncclInProgress; });
  return result;
}

}  // namespace

ncclResult_t defer(const CommunicatorPtr& comm, std::function<Completion()> start) {
  if (!group.calls.empty() && group.calls.front().comm->options.blocking != comm->options.blocking) {
    return fail(ncclInvalidArgument, "a group cannot mix blocking and non-blocking communicators");
  }
  if (start && comm->fabric && comm->options.blocking && remembers_nonblocking_group()) {
    forget_nonblocking_group();
    return fail(ncclInvalidArgument,
                "Blocking and nonblocking communicators are not allowed in the same group.");
  }
  group.calls.push_back({comm, std::move(start), {}});
  return ncclSuccess;
}

ncclResult_t defer_operation(const CommunicatorPtr& comm, const Operation& operation,
                             const StreamPtr& stream) {
  const auto is_its_batch = [&](const Deferred& call) { return call.comm == comm && !call.start; };
  if (std::ranges::none_of(group.calls, is_its_batch)) {
    if (const ncclResult_t result = defer(comm, nullptr); result != ncclSuccess) return result;
  }
  Batch& batch = std::ranges::find_if(group.calls, is_its_batch)->batch;
  if (!batch.streams.empty() && capture_of(batch.streams.front()) != capture_of(stream)) {
    return fail(ncclInvalidUsage,
                "a communicator's streams in one group must share one capture, or have none");
  }
  if (std::ranges::count(batch.streams, stream) == 0) batch.streams.push_back(stream);
  batch.operations.push_back(operation);
  return ncclSuccess;
}

void open_group() { ++group.depth; }

ncclResult_t close_group(ncclResult_t result) {
  if (is_error(result)) group.error = result;
  if (--group.depth > 0) return result;
  Group closed = std::exchange(group, {});
  if (closed.error == ncclSuccess) return start(closed.calls);
  for (const auto& call : closed.calls) {
    if (!call.comm->options.blocking) call.comm->set_error(closed.error);
  }
  return closed.error;
}

ncclResult_t communicator_call(ncclComm_t handle,
                               const std::function<ncclResult_t(const CommunicatorPtr&)>& body) {
  return grouped_call([&] {
    if (handle == nullptr) return fail(ncclInvalidArgument, "the communicator is null");
    const auto comm = communicators().at(handle);
    const ncclResult_t result = body(comm);
    if (is_error(result) && !comm->options.blocking) comm->set_error(result);
    return result;
  });
}

}  // namespace standin

using namespace standin;

ncclResult_t ncclGroupStart() {
  log_api_call("ncclGroupStart()");
  forget_nonblocking_group();
  open_group();
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group.depth == 0) return fail(ncclInvalidUsage, "ncclGroupEnd without ncclGroupStart");
  const ncclResult_t result = close_group(ncclSuccess);
  log_api_call("ncclGroupEnd()");
  return result;
}
