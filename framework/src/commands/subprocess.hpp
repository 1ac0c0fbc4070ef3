#pragma once

#include "commands/commands.hpp"

namespace dtest {

/// Runs programs one at a time, and passes the first SIGINT, SIGTERM or SIGHUP on to the one that runs.
/// Open MPI takes a second signal as an order to kill its ranks before they can write their reports.
class Supervisor {
 public:
  Supervisor();

  /// The exit code, or 128 plus the signal. Throws UsageError if the program cannot be started.
  int run(const Arguments& words);

  [[nodiscard]] bool was_interrupted();

 private:
  bool interrupted_ = false;
};

}  // namespace dtest
