// What `launch` does after each attempt at a job. Pure.
#pragma once

#include "report/run.hpp"

namespace dtest {

class RestartPolicy {
 public:
  struct Decision {
    enum class Action : std::uint8_t {
      exit,  ///< With `code`, after saying `why` if there is a reason.
      restart,
      complete,   ///< The job was cut short with nothing left to run, so its run counts as complete.
      fail_late,  ///< The run passed, and then the launcher failed.
    };

    Action action = Action::exit;
    int code = exit_code::cut_short;
    std::string why = {};
  };

  RestartPolicy(std::uint64_t max_restarts, bool fail_fast)
      : max_restarts_(max_restarts), fail_fast_(fail_fast) {}

  /// `run` is as the attempt left it, and `launcher_code` the exit code of the launcher.
  [[nodiscard]] Decision decide(const Run& run, int launcher_code, bool was_interrupted);

 private:
  [[nodiscard]] Decision weigh_progress(std::size_t done);

  std::uint64_t max_restarts_;
  bool fail_fast_;
  std::size_t done_ = 0;
  std::size_t attempts_without_a_case_ = 0;
  std::size_t restarts_without_progress_ = 0;  ///< One fatal case is no progress.
};

}  // namespace dtest
