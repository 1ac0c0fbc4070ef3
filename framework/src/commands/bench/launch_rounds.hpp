// `dtest launch bench`. Launches differ more than the trials of one do, so a benchmark needs several.
#pragma once

#include "cli/options.hpp"
#include "launcher/job_spec.hpp"

namespace dtest {

/// Returns the exit code. Throws UsageError.
int launch_rounds(const JobSpec& request, const Options& options);

}  // namespace dtest
