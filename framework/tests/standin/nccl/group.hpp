#pragma once

#include "nccl/batch.hpp"

namespace standin {

/// These add to the calling thread's open group, and take effect when the outermost one ends.
ncclResult_t defer(const CommunicatorPtr& comm, std::function<Completion()> start);
ncclResult_t defer_operation(const CommunicatorPtr& comm, const Operation& operation,
                             const StreamPtr& stream);

void open_group();

/// `result` is that of the call which opened the group. An error fails every group around it.
ncclResult_t close_group(ncclResult_t result);

/// The frame of every call that may be grouped: on its own, it is a group of one.
template <class Body>
ncclResult_t grouped_call(Body body) {
  open_group();
  return close_group(body());
}

/// A grouped call on a communicator. If that is non-blocking, even a bad argument fails it for good.
ncclResult_t communicator_call(ncclComm_t handle,
                               const std::function<ncclResult_t(const CommunicatorPtr&)>& body);

}  // namespace standin
