// MPI cannot take a rank back after it died, so getting past a fatal case means starting the job again.
// The journal tells this process how far each attempt came.
#pragma once

#include "cli/options.hpp"
#include "launcher/job_spec.hpp"
#include "os/supervisor.hpp"

namespace dtest {

/// Runs the job to its end, and returns the exit code. Calls `tick` about once a second. Throws UsageError.
int launch_job(JobSpec request, const Options& options, Supervisor& supervisor,
               std::function<void()> tick = {});

}  // namespace dtest
