#pragma once

// NCCL_PROFILER_PLUGIN, with version 5 of the interface.

#include "nccl/operation.hpp"

namespace standin {

/// At the end of a communicator's start. A plugin that cannot be loaded is no error, and is not tried again.
void connect_profiler(Communicator& comm);

/// On the caller's thread. Keeps the plugin's handles in the operation.
void profile_call(const Communicator& comm, Operation& operation, cudaStream_t stream, bool captured);
/// On the thread that launched the kernel, just after it.
void profile_launch(const Communicator& comm, const Operation& operation);

}  // namespace standin
