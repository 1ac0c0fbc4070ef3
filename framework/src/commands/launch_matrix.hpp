// NCCL reads some variables once in a process, so each combination of them is a job of its own.
#pragma once

#include "commands/launch_line.hpp"
#include "runner/options.hpp"

namespace dtest {

/// Runs every combination into one report, and returns the exit code. Throws UsageError.
int launch_matrix(const std::string& program, const LaunchRequest& request, const Options& options);

}  // namespace dtest
