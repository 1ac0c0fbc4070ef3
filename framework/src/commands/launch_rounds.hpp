// `dtest launch bench`. Launches differ more than the trials of one do, so a benchmark needs several.
#pragma once

#include "commands/launch_line.hpp"
#include "runner/options.hpp"

namespace dtest {

/// Returns the exit code. Throws UsageError.
int launch_rounds(const std::string& program, const LaunchRequest& request, const Options& options);

}  // namespace dtest
