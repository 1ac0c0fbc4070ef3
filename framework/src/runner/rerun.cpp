#include "runner/rerun.hpp"

#include <set>
#include <unordered_set>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/journal.hpp"
#include "report/overview.hpp"
#include "report/results_folder.hpp"
#include "runner/shard.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const std::string& why) { throw UsageError("--rerun-failed: " + why); }

Run read_run(const fs::path& folder) {
  if (!ResultsFolder::has_journal(folder)) refuse("there is no journal in " + folder.string());
  try {
    return journal::replay(read_file(folder / "journal.jsonl")).run;
  } catch (const UsageError& error) {
    refuse(fmt::format("{}: {}", folder.string(), error.what()));
  }
}

/// With other data, another library or another group, a pass would say nothing about the failure.
void require_same_setting(const RunInfo& info, const Options& options, const std::string& backend,
                          std::size_t ranks) {
  const auto differs = [&](const std::string& then, const std::string& now, const std::string& advice) {
    refuse(fmt::format("the run in {} had {}, and this one has {}; {}", options.rerun_failed, then, now,
                       advice));
  };
  if (info.seed != options.seed) {
    differs(fmt::format("seed {}", info.seed), fmt::format("seed {}", options.seed),
            fmt::format("pass --seed {}", info.seed));
  }
  if (!rerun_flags(options.doctest).empty() &&
      info.rerun.find(rerun_flags(options.doctest)) == std::string::npos)
    differs("other subcases", rerun_flags(options.doctest).substr(1), "leave that out");
  if (!options.fail_on_skip && info.rerun.find(" --fail-on-skip") != std::string::npos)
    differs("--fail-on-skip", "not", "pass it again");
  if (info.backend != backend) differs("backend " + info.backend, backend, "pass --backend " + info.backend);
  const std::size_t active = count_active(info.ranks);
  if (active != ranks) differs(counted(active, "rank"), std::to_string(ranks), "start as many as it had");
}

/// `entry` holds a test's suite and name, and some of its ids.
void rebuild(const Json& entry, const std::vector<Test>& tests, const Scope& scope, std::vector<Case>& plan) {
  const auto suite = entry.at("suite").get<std::string>();
  const auto name = entry.at("test").get<std::string>();
  const auto test =
      std::ranges::find_if(tests, [&](const Test& each) { return each.suite == suite && each.name == name; });
  if (test == tests.end()) refuse(fmt::format("this program has no test {}/{}", suite, name));

  const Selection selection{.suites = {suite}, .cases = entry.at("ids").get<std::vector<std::string>>()};
  std::set<std::string> wanted{selection.cases.begin(), selection.cases.end()};
  const std::vector<Test> alone{*test};
  try {
    // An id without axes also chooses its test's other cases.
    for (Case& made : make_plan(alone, selection, scope)) {
      made.test = &*test;
      if (wanted.erase(made.id) > 0) plan.push_back(std::move(made));
    }
  } catch (const UsageError& error) {
    refuse(fmt::format("the cases of {}/{} cannot be built again: {}", suite, name, error.what()));
  }
  if (!wanted.empty()) refuse(fmt::format("this program has no case {}", *wanted.begin()));
}

void require_chosen(const std::vector<Case>& plan, const std::vector<Test>& tests, const Selection& selection,
                    const Scope& scope) {
  const bool by_id = !selection.cases.empty() || !selection.axes.empty() || !selection.excluded.empty() ||
                     selection.shard.count > 1;
  if (!by_id && selection.suites.empty()) return;
  std::unordered_set<std::string> chosen;
  for (const Case& each : take_shard(make_plan(tests, selection, scope), selection.shard))
    chosen.insert(by_id ? each.id : each.test->suite);
  for (const Case& each : plan) {
    if (!chosen.contains(by_id ? each.id : each.test->suite))
      refuse(fmt::format("the options that choose cases leave out {}; do without them", each.id));
  }
}

}  // namespace

bool reruns_in_place(const Options& options) {
  std::error_code ignored;
  return fs::equivalent(options.rerun_failed, options.results, ignored);
}

Json read_leftovers(const Options& options, const std::string& backend, std::size_t ranks) {
  const std::string& folder = options.rerun_failed;
  const Run run = read_run(folder);
  if (run.info.plan.starts_with("env-matrix")) {
    refuse(
        fmt::format("{0} holds an --env-matrix; name one combination's folder, such as {0}/env-matrix/1, "
                    "and set its variables",
                    folder));
  }
  if (run.cases.empty()) refuse(fmt::format("the run in {} ended before it had a plan", folder));

  if (std::ranges::count(run.incidents, "transport", &Incident::stage) > 0)
    refuse(fmt::format(
        "the run in {} used the wrong transport, which some of its cases may not show; run them all again",
        folder));

  // By now the journal is the rerun's own, and its plan is the one to go on with.
  const bool all = options.resume && reruns_in_place(options);
  Json tests = Json::array();
  std::set<std::string> failed;
  const TestRecord* latest = nullptr;
  for (const CaseRecord& record : run.cases) {
    const Status status = record.outcome.status;
    if (status == Status::failed) failed.insert(record.id);
    if (!all && status != Status::failed && status != Status::not_run) continue;
    if (latest != &run.tests[record.test]) {
      latest = &run.tests[record.test];
      tests.push_back({{"suite", latest->suite}, {"test", latest->name}, {"ids", Json::array()}});
    }
    tests.back()["ids"].push_back(record.id);
  }
  if (tests.empty()) {
    refuse(fmt::format("nothing to rerun: no case of the run in {} failed or was left out{}", folder,
                       run.incidents.empty() ? "" : "; it failed in " + run.incidents.back().stage));
  }
  require_same_setting(run.info, options, backend, ranks);
  const bool every_algorithm = run.info.level == name(Level::full) ||
                               lower_case(run.info.rerun_selection).find(" --algo all") != std::string::npos;
  return {{"level", run.info.level},
          {"every_algorithm", every_algorithm},
          {"failed", failed},
          {"tests", std::move(tests)}};
}

std::vector<Case> plan_leftovers(const Json& leftovers, const std::vector<Test>& tests,
                                 const Selection& selection, Scope scope) {
  scope.level =
      static_cast<Level>(parse_choice("level", leftovers.at("level").get<std::string>(), level_names));
  std::vector<Case> plan;
  for (const Json& entry : leftovers.at("tests")) rebuild(entry, tests, scope, plan);
  // Forcing a protocol that the machine does not offer can corrupt data. A case that failed had its offer.
  if (leftovers.at("every_algorithm").get<bool>()) {
    const auto failed = leftovers.at("failed").get<std::set<std::string>>();
    for (Case& each : plan) each.if_offered = each.variant.algorithm != 0 && !failed.contains(each.id);
  }
  require_chosen(plan, tests, selection, scope);
  return plan;
}

}  // namespace dtest
