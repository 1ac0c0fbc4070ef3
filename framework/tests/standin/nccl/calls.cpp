// The entry points of the collectives and of send and receive, and the checks on their arguments.

#include "cudart/capture.hpp"
#include "cudart/status.hpp"
#include "cudart/streams.hpp"
#include "nccl/debug.hpp"
#include "nccl/group.hpp"
#include "nccl/planning.hpp"
#include "nccl/profiler.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

/// In place, the smaller buffer is the rank's own block of the larger. All-to-all has no in-place form.
void check_overlap(const Operation& operation, const Communicator& comm) {
  const Shape& shape = operation.shape();
  const std::size_t input_size = operation.bytes_of(shape.input, comm);
  const std::size_t output_size = operation.bytes_of(shape.output, comm);
  const auto input = reinterpret_cast<std::uintptr_t>(operation.send);
  const auto output = reinterpret_cast<std::uintptr_t>(operation.receive);
  if (input_size == 0 || output_size == 0 || input + input_size <= output || output + output_size <= input) {
    return;
  }
  const auto own_block = [&](std::uintptr_t start, const Side& side) {
    return start +
           (side.block_per_rank ? operation.bytes(operation.count) * static_cast<std::size_t>(comm.rank) : 0);
  };
  if (operation.kind == Kind::all_to_all ||
      own_block(input, shape.input) != own_block(output, shape.output)) {
    misuse("{}: the buffers {} and {} overlap, and not as an in-place call allows", shape.name,
           operation.send, operation.receive);
  }
}

/// Also fills in the reduction.
ncclResult_t check_arguments(Operation& operation, Communicator& comm) {
  const char* name = operation.shape().name;
  if (const ncclResult_t result = comm.check_ready(name); result != ncclSuccess) return result;
  if (comm.finalized) misuse("{} on a finalized communicator", name);
  if (operation.root < 0 || operation.root >= comm.size) {
    return fail(ncclInvalidArgument, "{}: invalid root or peer {} among {} ranks", name, operation.root,
                comm.size);
  }
  const ncclResult_t result = resolve_reduction(comm, operation.type, operation.op, operation.reduction);
  if (result != ncclSuccess || operation.count == 0 || !operation.shape().reduces) return result;
  return check_kernel_exists(comm, operation.type, operation.reduction);
}

void log_operation(const Operation& operation, const Communicator& comm, cudaStream_t stream) {
  if (!wants_info(subsystem::coll)) return;
  const auto address = [](const void* pointer) {
    return pointer == nullptr ? "(nil)" : fmt::format("{}", pointer);
  };
  print_info(
      fmt::format("{}: opCount {:x} sendbuff {} recvbuff {} count {} datatype {} op {} root {} comm {} "
                  "[nranks={}] stream {}",
                  operation.function(), comm.launches, address(operation.send), address(operation.receive),
                  operation.count, static_cast<int>(operation.type), static_cast<int>(operation.op),
                  operation.root, address(&comm), comm.size, address(stream)));
}

ncclResult_t issue(Operation& operation, const CommunicatorPtr& comm, cudaStream_t handle) {
  const char* name = operation.shape().name;
  if (const ncclResult_t result = check_arguments(operation, *comm); result != ncclSuccess) return result;
  log_operation(operation, *comm, handle);
  if (operation.count == 0 && !operation.is_point_to_point()) return ncclSuccess;
  check_overlap(operation, *comm);
  const bool struck =
      operation.fault != FaultKind::none && settings().fault.strikes_on(lone_path(*comm, operation));
  if (struck && operation.fault == FaultKind::sticky_at_call) raise_sticky_error(cudaErrorIllegalAddress);
  if (const ncclResult_t result = check_cuda(); result != ncclSuccess) return result;

  if (struck && operation.fault == FaultKind::enqueue_error)
    return fail(ncclInternalError, "injected fault: enqueue_error");

  const auto stream = use_stream(handle, comm->device, name);
  if (device_of(*stream) != comm->device) {
    misuse("{}: the stream is on device {}, but the communicator was created on device {}", name,
           device_of(*stream), comm->device);
  }
  if (comm->size > 1 || operation.is_point_to_point()) {
    if (comm->profiler) profile_call(*comm, operation, handle, capture_of(stream) != nullptr);
    return defer_operation(comm, operation, stream);
  }
  // NCCL launches a lone rank's collective at once, even inside a group.
  return launch(comm, {{operation}, {stream}})();
}

std::atomic<std::int64_t> calls_so_far = 0;

ncclResult_t call(Operation operation, ncclComm_t handle, cudaStream_t stream, int since_version = 0) {
  const std::int64_t nth_call = ++calls_so_far;
  if (const ncclResult_t result = check_version(since_version, operation.shape().name);
      result != ncclSuccess) {
    return result;
  }
  return communicator_call(handle, [&](const CommunicatorPtr& comm) {
    operation.fault = comm->fault(nth_call);
    return issue(operation, comm, stream);
  });
}

}  // namespace
}  // namespace standin

using namespace standin;

// With C linkage even if the header is too old to declare them.
extern "C" {

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::all_reduce, send, receive, count, type, op}, comm, stream);
}

ncclResult_t ncclBroadcast(const void* send, void* receive, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::broadcast, send, receive, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclReduce(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                        int root, ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::reduce, send, receive, count, type, op, root}, comm, stream);
}

ncclResult_t ncclAllGather(const void* send, void* receive, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::all_gather, send, receive, count, type}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* send, void* receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::reduce_scatter, send, receive, count, type, op}, comm, stream);
}

ncclResult_t ncclAlltoAll(const void* send, void* receive, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream) {
  return call({Kind::all_to_all, send, receive, count, type}, comm, stream, 22803);
}

ncclResult_t ncclGather(const void* send, void* receive, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::gather, send, receive, count, type, ncclSum, root}, comm, stream, 22803);
}

ncclResult_t ncclScatter(const void* send, void* receive, size_t count, ncclDataType_t type, int root,
                         ncclComm_t comm, cudaStream_t stream) {
  return call({Kind::scatter, send, receive, count, type, ncclSum, root}, comm, stream, 22803);
}

ncclResult_t ncclSend(const void* send, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return call({Kind::send, send, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* receive, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return call({Kind::receive, nullptr, receive, count, type, ncclSum, peer}, comm, stream);
}

}  // extern "C"
