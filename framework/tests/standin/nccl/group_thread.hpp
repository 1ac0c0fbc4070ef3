#pragma once

// NCCL ends a non-blocking group on a thread of its own. Before 2.26.2, ncclCommGetAsyncError does not join
// that thread, and until another call does, the calling thread's group state is stale. These model what
// follows.

#include "nccl/communicator.hpp"

namespace standin {

/// The calling thread has started a non-blocking call on the communicator. `connects` is whether it links up
/// with a new peer for a send or a receive.
void note_nonblocking_call(Communicator& comm, bool has_operations, bool connects);

/// From 2.19, at the end of an outermost group, even an empty one: raises SIGSEGV if the thread's last
/// non-blocking operations have not been joined. Communicator::check_ready joins them.
void crash_if_unjoined();

/// Before 2.18.3, only ncclGroupStart or a blocking operation makes a thread forget that its last group was
/// non-blocking. Until then it refuses to finalize or split a blocking communicator.
void forget_nonblocking_group();
bool remembers_nonblocking_group();

}  // namespace standin
