#include "report/run.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "util/text.hpp"

namespace dtest {

std::size_t Run::next_case() const {
  const auto next = std::ranges::find_if(cases, [](const CaseRecord& record) {
    return record.outcome.status == Status::not_run || record.outcome.interrupted;
  });
  return static_cast<std::size_t>(next - cases.begin());
}

Tally::Tally(const Run& run) {
  run.each([this](const std::string&, const TestRecord&, const Outcome& outcome) { add(outcome.status); });
}

std::string Tally::describe() const {
  std::string text = fmt::format("{} passed, {} failed", (*this)[Status::passed], (*this)[Status::failed]);
  for (const auto& [status, label] :
       {std::pair{Status::known, "known"}, {Status::skipped, "skipped"}, {Status::not_run, "not run"}}) {
    if ((*this)[status] > 0) text += fmt::format(", {} {}", (*this)[status], label);
  }
  return text;
}

int exit_code_of(const Run& run) {
  if (run.state == Run::State::setup_failed) return exit_code::usage;
  const Tally tally{run};
  if (run.state != Run::State::complete) return exit_code::cut_short;
  if (tally[Status::failed] > 0) return exit_code::failed;  // also where --fail-fast left cases out
  if (tally[Status::not_run] > 0) return exit_code::cut_short;
  return tally[Status::passed] + tally[Status::known] > 0 ? exit_code::passed : exit_code::usage;
}

std::string rerun_line(const RunInfo& info, const std::string& id,
                       const std::optional<std::string>& repeats) {
  if (info.rerun.empty()) return "";
  return info.rerun + repeats.value_or(info.rerun_repeats) +
         (id.empty() ? info.rerun_selection : " --case " + shell_word(id));
}

}  // namespace dtest
