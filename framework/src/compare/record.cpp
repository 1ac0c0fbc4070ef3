// A comparison as the journal and the reports hold it.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compare/compare.hpp"
#include "core/case_key.hpp"
#include "core/json.hpp"
#include "report/console.hpp"
#include "report/journal.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

Json case_json(const ComparedCase& compared) {
  const auto when = [](bool known, double value) { return known ? Json(value) : Json(nullptr); };
  const bool timed = !compared.failure;
  const stats::Interval interval = compared.interval.value_or(stats::Interval{});
  return {{"id", compared.id},
          {"hosts", compared.hosts},
          {"bytes", compared.bytes},
          {"old_launches", compared.old_launches},
          {"new_launches", compared.new_launches},
          {"old_us", when(compared.old_launches > 0, compared.old_us)},
          {"new_us", when(timed, compared.new_us)},
          {"ratio", when(timed, compared.ratio)},
          {"low", when(compared.interval.has_value(), interval.low)},
          {"high", when(compared.interval.has_value(), interval.high)},
          {"p", when(compared.p.has_value(), compared.p.value_or(1))},
          {"unsettled", compared.unsettled},
          {"verdict", name(compared.change)}};
}

Outcome failed(Kind kind, std::string site, std::string message) {
  return {.status = Status::failed, .failures = {{kind, std::move(site), {}, {}, std::move(message)}}};
}

Outcome outcome_of(const ComparedCase& compared, const Comparison& comparison) {
  if (compared.failure) return {.status = Status::failed, .failures = {*compared.failure}};
  if (compared.change != Change::slower && compared.change != Change::inconclusive)
    return {.status = Status::passed};
  const bool is_open = compared.change == Change::inconclusive;
  const std::string evidence = is_open ? "the launches are too few to tell that from noise, so repeat them"
                               : compared.p && *compared.p <= comparison.options.alpha
                                   ? fmt::format("p = {:.2g}", *compared.p)
                                   : "by the threshold or the neighbouring cases";
  return failed(Kind::slow, is_open ? "inconclusive" : "slower than before",
                fmt::format("against {}, {}; {}", comparison.old_side.label, describe(compared), evidence));
}

void refuse_to_overwrite(const std::vector<fs::path>& inputs, const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(folder, error);  // "missing/../old" is "old" once it is made
  for (const fs::path& input : inputs) {
    const auto is_input = [&](const fs::path& path) { return fs::equivalent(path, input, error); };
    if (std::ranges::any_of(paths_of_results(folder), is_input) ||
        std::ranges::any_of(paths_of_results(real), is_input)) {
      throw UsageError(fmt::format("--results {} would overwrite the input {}: name another folder",
                                   folder.string(), input.string()));
    }
  }
}

void write_run(const Run& run, const fs::path& path) {
  ResultsFolder folder{path, run.info.command};
  folder.begin(run);
  std::string lines;
  for (std::size_t index = 0; index < run.cases.size(); ++index)
    lines += journal::finished(index, run.cases[index].outcome);
  for (const Incident& incident : run.incidents) lines += journal::incident(incident);
  for (const auto& [name, json] : run.sections) lines += journal::section(name, json);
  folder.append(lines + journal::ended(run));
  folder.write_reports(run);
}

}  // namespace

std::string comparison_json(const Comparison& comparison) {
  const auto side = [](const Comparison::Summary& summary) {
    return Json{{"label", summary.label}, {"launches", summary.launches}};
  };
  Json json{{"old", side(comparison.old_side)},
            {"new", side(comparison.new_side)},
            {"method", method_of(comparison)},
            {"verdict", verdict_of(comparison)},
            {"alpha", comparison.options.alpha},
            {"min_effect", comparison.options.min_effect},
            {"threshold", comparison.options.threshold()},
            {"rounds_needed", comparison.rounds_needed},
            {"geomean", comparison.geomean ? Json(*comparison.geomean) : Json(nullptr)},
            {"differences", Json::array()},
            {"only_old", comparison.only_old},
            {"only_new", comparison.only_new},
            {"problems", comparison.problems},
            {"notes", comparison.notes},
            {"cases", Json::array()}};
  for (const auto& [name, old_value, new_value] : comparison.differences)
    json["differences"].push_back({{"name", name}, {"old", old_value}, {"new", new_value}});
  for (const ComparedCase& compared : comparison.cases) json["cases"].push_back(case_json(compared));
  return to_line(json);
}

std::vector<Incident> regressions(const Comparison& comparison) {
  std::vector<Incident> incidents;
  for (const ComparedCase& compared : comparison.cases) {
    if (compared.change == Change::slower || compared.change == Change::inconclusive)
      incidents.push_back({"compare/" + compared.id, outcome_of(compared, comparison)});
  }
  if (comparison.compared() == 0) {
    incidents.push_back({"compare", failed(Kind::mismatch, "no case in common",
                                           fmt::format("nothing was compared: no timed case is also in {}",
                                                       comparison.old_side.label))});
  } else if (!comparison.only_old.empty()) {
    incidents.push_back(
        {"compare", failed(Kind::mismatch, "missing from the run",
                           fmt::format("this run did not time {} of {}, such as {}. Give the options that "
                                       "made the baseline; --suite, "
                                       "--case and --exclude narrow both",
                                       counted(comparison.only_old.size(), "case"), comparison.old_side.label,
                                       comparison.only_old.front()))});
  }
  return incidents;
}

Run as_run(const Comparison& comparison) {
  Run run{comparison.info};
  RunInfo& info = run.info;
  info.command = "compare";
  info.dtest_version = DTEST_VERSION;
  info.started = utc_now();
  info.rerun = info.rerun_repeats = info.rerun_selection = info.plan = "";
  if (comparison.untested > 0) info.notices.add(Notice::Topic::other, method_of(comparison));
  info.settings = {{"old", comparison.old_side.label},
                   {"new", comparison.new_side.label},
                   {"alpha", fmt::format("{:g}", comparison.options.alpha)},
                   {"min-effect", fmt::format("{:g}", comparison.options.min_effect)},
                   {"threshold", fmt::format("{:g}", comparison.options.threshold())}};

  std::map<std::pair<std::string, std::string>, std::size_t> places;
  const auto add = [&](const std::string& id, Outcome outcome) {
    const CaseKey key{id};
    const TestRecord test{std::string{key.suite()}, std::string{key.name()}};
    const auto [place, is_new] = places.try_emplace({test.suite, test.name}, run.tests.size());
    if (is_new) run.tests.push_back(test);
    run.cases.push_back({id, place->second, std::move(outcome)});
  };
  // A run has exit code 2 if all its cases are skipped, so a comparison without a verdict passes none.
  const bool has_verdict = exit_code_of(comparison) != exit_code::usage;
  const auto skipped = [](std::string reason) {
    return Outcome{.status = Status::skipped, .reason = std::move(reason)};
  };
  for (const ComparedCase& compared : comparison.cases) {
    add(compared.id, has_verdict
                         ? outcome_of(compared, comparison)
                         : skipped(compared.change == Change::inconclusive ? "inconclusive"
                                                                           : "other cases are inconclusive"));
  }
  for (const std::string& id : comparison.only_old) {
    add(id, has_verdict
                ? failed(Kind::mismatch, "missing from NEW", "OLD has a time for it, and NEW has none")
                : skipped("timed only in OLD"));
  }
  for (const std::string& id : comparison.only_new) add(id, skipped("timed only in NEW"));
  std::ranges::stable_sort(run.cases, {}, &CaseRecord::test);

  if (!comparison.problems.empty()) {
    const std::string message = fmt::format("{}", fmt::join(comparison.problems, "\n"));
    run.incidents.push_back({"NEW", failed(Kind::lost, "NEW did not run cleanly", printable(message))});
  }
  run.sections[comparison_section] = comparison_json(comparison);
  run.state = Run::State::complete;
  return run;
}

int conclude_comparison(const Comparison& comparison, const std::string& folder, bool color) {
  std::string text = describe(comparison, color);
  if (!folder.empty()) {
    refuse_to_overwrite(comparison.inputs, folder);
    write_run(as_run(comparison), folder);
    text.insert(text.rfind('\n'), "\nreports in " + printable_line(folder));  // The verdict stays last.
  }
  if (!print_lines(text) && folder.empty()) throw UsageError("cannot write the comparison to stdout");
  return exit_code_of(comparison);
}

}  // namespace dtest
