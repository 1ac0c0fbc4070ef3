#pragma once

// What all collectives share: checks before the arguments, the launch, and the faults that are not wrong
// data.

#include "common/settings.hpp"
#include "nccl/communicator.hpp"

namespace standin {

ncclResult_t check_usable(Communicator& comm, const char* call);

/// Puts `step` on the stream when the group ends. An abort ends it early.
ncclResult_t launch_collective(const CommunicatorPtr& comm, cudaStream_t stream, FaultKind fault, Step step,
                               const char* call);

/// Whether all ranks published the same signature; says who differs if not. Valid after a barrier.
bool signatures_agree(const Communicator& comm, const char* call);

}  // namespace standin
