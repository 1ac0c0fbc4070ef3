// From the facts of all ranks to what is wrong with their hosts, and how to mend it. Pure. `on_nccl` tells
// whether a run would use NCCL.
#pragma once

#include "preflight/diagnostics.hpp"

namespace dtest::preflight {

Check check_answers(const Ranks& ranks, int size);
Check check_cpus(const Ranks& ranks, bool on_nccl);
Check check_shm(const Ranks& ranks, bool on_nccl);
Check check_limits(const Ranks& ranks);

}  // namespace dtest::preflight
