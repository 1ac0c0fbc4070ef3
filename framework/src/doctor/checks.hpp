// From the facts of all ranks to what is wrong, and how to mend it. Pure. `on_nccl` tells whether a run would
// use NCCL.
#pragma once

#include "doctor/remarks.hpp"

namespace dtest::doctor {

// The software that the ranks loaded.
Check check_program(const Ranks& ranks);
Check check_cuda(const Ranks& ranks);
Check check_nccl(const Ranks& ranks);
Check check_plugins(const Ranks& ranks);

// NCCL's settings.
Check check_variables(const Ranks& ranks);
/// Unless it is `thorough`, the plugins have not been read, and only the likeliest slips count.
Check check_names(const Ranks& ranks, bool thorough);
/// Of NCCL_ALGO and NCCL_PROTO, each as the NCCL of its rank reads it.
Check check_values(const Ranks& ranks);

// What the settings name.
Check check_files(const Ranks& ranks);
/// `expects_rdma` stands for --expect-transport IB.
Check check_devices(const Ranks& ranks, bool on_nccl, bool expects_rdma = false);

// The hosts.
Check check_answers(const Ranks& ranks, int size);
Check check_cpus(const Ranks& ranks, bool on_nccl);
Check check_shm(const Ranks& ranks, bool on_nccl);
Check check_limits(const Ranks& ranks);

}  // namespace dtest::doctor
