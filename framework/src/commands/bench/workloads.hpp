// What to time, from the command line or from the lines of a file. Everything here throws UsageError.
#pragma once

#include "commands/bench/settings.hpp"

namespace dtest::bench {

/// `is_perf` gives nccl-tests' defaults.
std::vector<Workload> read_workloads(const RawOptions& own, bool is_perf);

/// An id of --case that names its axes leaves the options of a workload nothing to say.
void refuse_beside_whole_ids(const Options& options);

/// The given options that choose what to time, for a command line.
std::string spell_workloads(const RawOptions& own);

}  // namespace dtest::bench
