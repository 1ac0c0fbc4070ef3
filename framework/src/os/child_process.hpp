// The one place where dtest forks.
#pragma once

#include <sys/types.h>

#include <optional>

namespace dtest {

struct ExitStatus {
  int code = 0;    ///< As a shell gives it: 128 plus the signal, if one ended the process.
  int signal = 0;  ///< 0 if it exited by itself.
};

class ChildProcess {
 public:
  /// Returns in both processes, and gives nothing in the child. The child gets `death_signal` when its parent
  /// ends. With `own_group`, the terminal's Ctrl-C does not reach it. Throws UsageError.
  static std::optional<ChildProcess> fork(int death_signal, bool own_group);

  /// Nothing while it runs. It does not wait.
  [[nodiscard]] std::optional<ExitStatus> status();
  /// Does nothing once `status` has seen it end, as its number may then be another's.
  void signal(int number) const;

 private:
  explicit ChildProcess(pid_t id) : id_(id) {}

  pid_t id_;
  std::optional<ExitStatus> status_;
};

}  // namespace dtest
