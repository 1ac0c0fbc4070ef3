// Jobs that are started once, with no journal to tell how far they came.
#pragma once

#include "commands/launch_line.hpp"

namespace dtest {

/// Returns the launcher's exit code, unless this process was told to stop.
int launch_once(const LaunchRequest& request);

/// The same under a deadline. It explains a code that doctor itself never gives.
int launch_doctor(const LaunchRequest& request);

}  // namespace dtest
