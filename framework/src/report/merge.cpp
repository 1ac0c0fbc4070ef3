#include "report/merge.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/case_key.hpp"
#include "report/journal.hpp"

namespace dtest {
namespace {

bool has_plan(const Part& part) { return !part.run.cases.empty(); }

/// What the parts have in common, and a notice of what a reader would wrongly take to be common.
RunInfo common_info(const std::vector<Part>& parts, RunInfo info) {
  info.rerun.clear();
  for (const Part& part : parts) {
    if (!has_plan(part)) continue;
    const RunInfo& own = part.run.info;
    std::erase_if(info.variables, [&](const auto& entry) {
      const auto found = own.variables.find(entry.first);
      return found == own.variables.end() || found->second != entry.second;
    });
    for (const auto& [topic, text] : own.notices.all) info.notices.add(topic, text);
    if (own.backend != info.backend || own.backend_version != info.backend_version) {
      info.notices.add(Notice::Topic::hardware, fmt::format("With {} the backend was {} ({}).", part.axes,
                                                            own.backend, own.backend_version));
    }
  }
  return info;
}

void add_case(Run& whole, const TestRecord& test, std::string id, Outcome outcome) {
  if (whole.tests.empty() || whole.tests.back() != test) whole.tests.push_back(test);
  whole.cases.push_back({std::move(id), whole.tests.size() - 1, std::move(outcome)});
}

/// Attempts that failed at the same stage share an id, and so become one incident.
void add_incidents(Run& whole, const Part& part) {
  for (const Incident& incident : part.run.incidents) {
    const std::string stage = part.axes.empty() ? incident.stage : incident.stage + "/" + part.axes;
    const auto same = std::ranges::find(whole.incidents, stage, &Incident::stage);
    if (same == whole.incidents.end()) {
      whole.incidents.push_back({stage, incident.outcome});
    } else {
      std::ranges::copy(incident.outcome.failures, std::back_inserter(same->outcome.failures));
    }
  }
}

Run::State state_of(const std::vector<Part>& parts) {
  const auto any_gives = [&](int code) {
    return std::ranges::any_of(parts, [&](const Part& part) { return exit_code_of(part.run) == code; });
  };
  return any_gives(exit_code::cut_short) ? Run::State::cut_short
         : any_gives(exit_code::usage)   ? Run::State::setup_failed
                                         : Run::State::complete;
}

}  // namespace

Run merge(const std::vector<Part>& parts) {
  const auto planned = std::ranges::find_if(parts, has_plan);
  const Run unknown{.tests = {{"dtest", "launch"}}, .cases = {{"dtest/launch"}}};
  const Run& model = planned == parts.end() ? unknown : planned->run;

  Run whole{.info = common_info(parts, model.info), .state = state_of(parts)};
  for (const Part& part : parts) {
    for (const CaseRecord& record : part.run.cases) {
      if (record.outcome.status != Status::not_run)
        add_case(whole, part.run.tests[record.test], CaseKey{record.id}.with(part.axes), record.outcome);
    }
    add_incidents(whole, part);
    whole.attempts = std::max(whole.attempts, part.run.attempts);
    whole.seconds += part.run.seconds;
  }
  for (const Part& part : parts) {
    const Run& plan = has_plan(part) ? part.run : model;
    for (const CaseRecord& record : plan.cases) {
      if (!has_plan(part) || record.outcome.status == Status::not_run)
        add_case(whole, plan.tests[record.test], CaseKey{record.id}.with(part.axes), {});
    }
  }
  return whole;
}

std::string whole_journal(const Run& run) {
  std::string text = journal::opening(run);
  for (int attempt = 1; attempt < run.attempts; ++attempt) text += journal::resumed();
  for (std::size_t index = 0; index < run.cases.size(); ++index) {
    const Outcome& outcome = run.cases[index].outcome;
    if (outcome.status != Status::not_run) text += journal::finished(index, outcome);
  }
  for (const Incident& incident : run.incidents) text += journal::incident(incident);
  for (const auto& [name, json] : run.sections) text += journal::section(name, json);
  return text + journal::ended(run);
}

}  // namespace dtest
