// NCCL reads some variables once in a process, so each combination of them is a job of its own.
#pragma once

#include "cli/options.hpp"
#include "launcher/job_spec.hpp"

namespace dtest {

/// Runs the job, or every combination of it into one report, and returns the exit code. Throws UsageError.
int launch_jobs(const JobSpec& request, const Options& options);

}  // namespace dtest
