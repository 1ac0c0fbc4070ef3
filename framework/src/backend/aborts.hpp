// Aborts that may wait for other ranks. From NCCL 2.23 one can last until the other ranks of the host abort
// too, and they may be waiting for this rank's vote, or aborting their communicators in another order.
#pragma once

#include <functional>

namespace dtest {

/// Runs `abort` on a thread of its own. Returns when it has ended, or else after a second, by when it has
/// stopped the communicator's calls and only waits.
void start_abort(std::function<void()> abort);

/// Whether every abort that this rank has started has ended.
[[nodiscard]] bool aborts_have_ended();

}  // namespace dtest
