#include "launcher/restart_policy.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "util/text.hpp"

namespace dtest {

RestartPolicy::Decision RestartPolicy::decide(const Run& run, int launcher_code, bool was_interrupted) {
  using enum Decision::Action;
  if (run.state != Run::State::cut_short) {
    const int verdict = exit_code_of(run);
    if (launcher_code == exit_code::usage) return {exit, launcher_code};
    // A rank without a side channel can tell of a late failure only by its exit code.
    return {verdict == exit_code::passed && launcher_code != exit_code::passed ? fail_late : exit, verdict};
  }
  run.each([&](const auto&, const auto&, const Outcome& outcome) { was_interrupted |= outcome.interrupted; });
  if (was_interrupted) return {};
  const std::size_t done = run.next_case();
  if (done == run.cases.size() && done > 0) return {complete};
  if (!fail_fast_) return weigh_progress(done);
  return {done > 0 && run.cases[done - 1].outcome.status == Status::failed ? complete : exit};
}

RestartPolicy::Decision RestartPolicy::weigh_progress(std::size_t done) {
  const std::size_t gained = done - std::min(std::exchange(done_, done), done);
  attempts_without_a_case_ = gained == 0 ? attempts_without_a_case_ + 1 : 0;
  restarts_without_progress_ = gained <= 1 ? restarts_without_progress_ + 1 : 0;
  if (attempts_without_a_case_ >= 2)
    return {.why =
                "giving up: two attempts in a row made no progress, as they ended before their first case"};
  if (restarts_without_progress_ <= max_restarts_) return {Decision::Action::restart};
  return {.why = fmt::format(
              "giving up: {} in a row made no progress beyond one fatal case; --max-restarts allows more",
              counted(restarts_without_progress_, "attempt"))};
}

}  // namespace dtest
