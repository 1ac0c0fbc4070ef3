#pragma once

// The lines of the subsystem TUNING, which before 2.31 all come from a communicator's rank 0. Their
// latencies, bandwidths and times are made up: only a bandwidth of zero means something.

#include "nccl/operation.hpp"

namespace standin {

/// The table of latency and bandwidth for each collective and path.
void log_tuning_table(const Communicator& comm);

/// From 2.20 to 2.23: one line for the calls that were tuned as one, with the bytes of the larger buffers.
/// From 2.31: remarks on every rank, in 2.32 with the words of a refusal although the call is healthy.
void log_aggregate_path(const Communicator& comm, const Workload& workload, Path path);

/// From 2.24: one line for each call, with the bytes of its `count` elements.
void log_call_path(const Communicator& comm, const Operation& operation);

}  // namespace standin
