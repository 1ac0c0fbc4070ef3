#pragma once

// NCCL connects the links of an algorithm, or of messages to a peer, when a call first needs them.

#include <span>

#include "nccl/operation.hpp"

namespace standin {

constexpr int channel_count = 16;

/// Logs what a new communicator has found. Before 2.22, or with NCCL_RUNTIME_CONNECT=0, also connects every
/// algorithm.
void connect_at_start(Communicator& comm);

/// From 2.28.3 a blocking communicator connects on the calling thread. NCCL allocates as if any capture were
/// relaxed, but NVLS's set-up calls cudaMemset, which fails in any other capture and invalidates it.
ncclResult_t check_connecting_in_capture(const Communicator& comm, std::span<const Operation> operations);

/// Connects what the operations need. The completion holds up the host until the peers have got there too.
Completion connect(Communicator& comm, std::span<const Operation> operations);

}  // namespace standin
