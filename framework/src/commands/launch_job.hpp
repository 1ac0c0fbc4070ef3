// MPI cannot take a rank back after it died, so getting past a fatal case means starting the job again.
// The journal tells this process how far each attempt came.
#pragma once

#include "commands/launch_line.hpp"
#include "commands/subprocess.hpp"
#include "runner/options.hpp"

namespace dtest {

/// Runs the job to its end, and returns the exit code. Calls `tick` about once a second. Throws UsageError.
int launch_job(const std::string& program, LaunchRequest request, const Options& options,
               Supervisor& supervisor, std::function<void()> tick = {});

}  // namespace dtest
