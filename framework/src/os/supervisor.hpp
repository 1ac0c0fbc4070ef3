#pragma once

#include <functional>

#include "os/child_process.hpp"
#include "util/text.hpp"

namespace dtest {

/// Runs programs one at a time, and passes the first SIGINT, SIGTERM or SIGHUP on to the one that runs.
/// Open MPI takes a second signal as an order to kill its ranks before they can write their reports.
class Supervisor {
 public:
  Supervisor();

  /// The exit code, or 128 plus the signal. Throws UsageError if the program cannot be started.
  /// It is killed when `is_overdue`, which is asked every second, says so.
  int run(const Arguments& words, const std::function<bool()>& is_overdue);

  /// Does `work` in a child process, to which any end of this one, even SIGKILL, is an interruption. Both
  /// processes return from here, and the child with the result of `work`.
  ExitStatus run_in_child(const std::function<int()>& work);
  [[nodiscard]] bool was_interrupted();

 private:
  bool interrupted_ = false;
};

}  // namespace dtest
