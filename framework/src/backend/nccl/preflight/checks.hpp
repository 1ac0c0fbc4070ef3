// From the facts of all ranks to what is wrong with NCCL's set-up, and how to mend it. The checks are pure.
// `on_nccl` tells whether a run would use NCCL.
#pragma once

#include "preflight/checks.hpp"

namespace dtest::preflight {

/// NCCL's variables and configuration files. It is cheap enough for every run.
void add_nccl_settings(Facts& facts);
/// Loads the plugins that NCCL would, so it can crash or hang.
void add_nccl_facts(Facts& facts);

// The software that the ranks loaded.
Check check_program(const Ranks& ranks);
Check check_cuda(const Ranks& ranks);
Check check_nccl(const Ranks& ranks);
Check check_plugins(const Ranks& ranks);

// NCCL's settings.
Check check_variables(const Ranks& ranks);
/// Unless it is `thorough`, the plugins have not been read, and only the likeliest slips count.
Check check_names(const Ranks& ranks, bool thorough);
/// Checks NCCL_ALGO and NCCL_PROTO, as the NCCL of each rank reads them.
Check check_values(const Ranks& ranks);

// What the settings name.
Check check_files(const Ranks& ranks);
/// `expects_rdma` stands for --expect-transport IB.
Check check_devices(const Ranks& ranks, bool on_nccl, bool expects_rdma = false);

}  // namespace dtest::preflight
