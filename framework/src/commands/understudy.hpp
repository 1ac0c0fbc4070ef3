#pragma once

#include <functional>

#include "commands/subprocess.hpp"

namespace dtest {

/// Does `work` in a child process, to which any end of this one, even SIGKILL, is a SIGTERM that
/// `supervisor` reports. Both processes return from here, with the exit code. Throws UsageError.
int run_in_understudy(Supervisor& supervisor, const std::function<int()>& work);

}  // namespace dtest
