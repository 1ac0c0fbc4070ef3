#pragma once

#include "nccl/communicator.hpp"

namespace standin {

/// A call whose effect waits for the end of the outermost group.
struct Deferred {
  CommunicatorPtr comm;
  StreamPtr stream;  ///< Null unless the call launches on one.
  std::function<Completion()> start;
};

/// Adds to the calling thread's open group.
ncclResult_t defer(Deferred call);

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
