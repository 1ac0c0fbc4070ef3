#pragma once

#include <utility>

#include "commands/launch_job.hpp"

namespace dtest {

/// `launch_job` for one job of several, whose output goes to files in its `folder`. Gives the exit code, and
/// what the job wrote to standard error.
std::pair<int, std::string> launch_part(const std::string& program, const LaunchRequest& request,
                                        Options options, const std::string& folder, Supervisor& supervisor);

}  // namespace dtest
