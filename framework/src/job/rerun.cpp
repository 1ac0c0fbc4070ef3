#include "job/rerun.hpp"

#include <set>
#include <unordered_set>

#include <fmt/format.h>

#include "backend/variables.hpp"
#include "core/spelling.hpp"
#include "plan/shard.hpp"
#include "report/overview.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr const char* run_anew = "to test this one, run the whole selection again";

[[noreturn]] void refuse(const std::string& why) { throw UsageError("--rerun-failed: " + why); }

Run read_run(const fs::path& folder) {
  if (!ResultsFolder::has_journal(folder)) refuse("there is no journal in " + folder.string());
  return prefixed(fmt::format("--rerun-failed: {}: ", folder.string()),
                  [&] { return ResultsFolder::read(folder); });
}

Options options_of(const RunInfo& info) {
  return parse_options(arguments_in(info.rerun + info.rerun_repeats), {});
}

[[noreturn]] void refuse_other(const std::string& folder, const std::string& then, const std::string& now,
                               const std::string& advice) {
  refuse(fmt::format("the run in {} had {}, and this one has {}; {}", folder, then, now, advice));
}

void require_same_job(const RunInfo& then, const std::string& backend, const std::vector<RankInfo>& ranks,
                      const std::string& folder) {
  if (then.backend != backend)
    refuse_other(folder, "backend " + then.backend, backend, "pass --backend " + then.backend);
  if (const std::size_t active = count_active(then.ranks); active != count_active(ranks))
    refuse_other(folder, counted(active, "rank"), std::to_string(count_active(ranks)),
                 "start as many as it had");
  if (const std::string difference = other_hardware(then.ranks, ranks); !difference.empty())
    refuse(fmt::format("the run in {} had other hardware: {}; {}", folder, difference, run_anew));
}

/// For the variables that a rerun line sets or forwards. Where it has no value, any but an empty one will do.
void require_same_variables(const RunInfo& then, const std::string& folder) {
  const std::vector<std::string> words = shell_words(then.rerun);
  bool after_env = false;
  for (std::size_t at = 0; at < words.size() && words[at] != "--backend"; ++at) {
    const std::string& word = words[at];
    const std::string name = word.substr(0, word.find('='));
    const bool of_launcher = at > 0 && words[at - 1] == "--launcher-arg" && !word.starts_with('-');
    const bool is_forwarded = of_launcher && at > 1 && words[at - 2] == "-x" && !is_public_variable(name);
    const bool is_assigned = name != word && (of_launcher || after_env);
    after_env = word == "env" || (after_env && (name != word || word == "-u" || words[at - 1] == "-u"));
    if (!is_forwarded && !is_assigned) continue;
    const std::string now = environment(name.c_str());
    const bool has_value = is_assigned && word.find(missing_value) == std::string::npos;
    if (has_value ? word.substr(name.size() + 1) == printable_line(now) : !now.empty()) continue;
    refuse_other(folder, has_value ? word : "a value for " + name, now.empty() ? "none" : "another",
                 "set it as it was");
  }
}

/// A fault of start-up, or the loss of rank 0 between two cases, leaves cases to run, which go through it
/// again.
void require_cases_cover(const Run& run, const std::string& folder) {
  for (const Incident& incident : run.incidents) {
    if (incident.outcome.interrupted || incident.stage == "start-up" || incident.stage == "between cases" ||
        incident.stage == "experiment")
      continue;
    refuse(fmt::format(
        "the run in {} failed in dtest/{}, which some of its cases may not show; run them all again", folder,
        incident.stage));
  }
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

Arguments arguments_in(const std::string& rerun_line) {
  const std::vector<std::string> words = shell_words(rerun_line);
  auto first = std::ranges::find(words, "--backend");
  while (first != words.end() && first != words.begin() && first[-1] == "--launcher-arg")
    first = std::find(first + 1, words.end(), "--backend");
  return {first, words.end()};
}

bool reruns_in_place(const Options& options) {
  std::error_code ignored;
  return fs::equivalent(options.rerun_failed, options.results, ignored);
}

Json read_leftovers(const Options& options, const std::string& backend, const std::vector<RankInfo>& ranks) {
  const std::string& folder = options.rerun_failed;
  const Run run = read_run(folder);
  if (run.info.plan.starts_with("env-matrix")) {
    refuse(
        fmt::format("{0} holds an --env-matrix; name one combination's folder, such as {0}/env-matrix/1, "
                    "and set its variables",
                    folder));
  }
  if (run.cases.empty()) refuse(fmt::format("the run in {} ended before it had a plan", folder));
  if (run.info.command != "run") refuse(fmt::format("{} holds the results of {}", folder, run.info.command));
  require_cases_cover(run, folder);

  // By now the journal is the rerun's own, and its plan is the one to go on with.
  const bool all = options.resume && reruns_in_place(options);
  Json tests = Json::array();
  std::map<std::string, std::uint64_t> failed;  // with how often each ran
  bool needs_history = false;
  bool has_hang = false;
  const TestRecord* latest = nullptr;
  for (const CaseRecord& record : run.cases) {
    const Status status = record.outcome.status;
    if (status == Status::failed) {
      failed[record.id] = record.outcome.repeats;
      has_hang |= std::ranges::count(record.outcome.failures, Kind::hang, &Failure::kind) > 0;
      for (const Failure& failure : record.outcome.failures) needs_history |= failure.needs_history();
    }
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
  require_same_job(run.info, backend, ranks, folder);
  const bool every_algorithm = run.info.level == name(Level::full) ||
                               lower_case(run.info.rerun_selection).find(" --algo all") != std::string::npos;
  return {{"info", run.info},     {"needs_history", needs_history},
          {"has_hang", has_hang}, {"every_algorithm", every_algorithm},
          {"failed", failed},     {"tests", std::move(tests)}};
}

Options carry_over(Options options, const Json& leftovers) {
  const auto info = leftovers.at("info").get<RunInfo>();
  Options earlier = options_of(info);
  if (leftovers.at("needs_history").get<bool>() && earlier.repeat.value_or(1) == 1 && earlier.duration == 0)
    earlier.repeat = 2;
  const auto finds_as_much = [&](const OptionSpec& option) {
    // --repeat also limits a run under --duration.
    if (option.name == "repeat")
      return (earlier.duration == 0 || earlier.repeat) &&
             options.repeat.value_or(1) >= earlier.repeat.value_or(1);
    if (option.name == "duration") return options.duration >= earlier.duration;
    if (option.effect == Effect::deadline)
      return !leftovers.at("has_hang").get<bool>() ||
             (options.timeout > 0 && options.timeout <= earlier.timeout);
    const Arguments then = option.value.spell(earlier);
    return then == option.value.spell(options) || (option.argument == nullptr && then.empty());
  };
  for (const Section& section : common_sections()) {
    for (const OptionSpec& option : section.options) {
      if (option.effect != Effect::verdict && option.effect != Effect::deadline &&
          option.effect != Effect::repeats)
        continue;
      if (!options.given.contains(option.name)) {
        for (const std::string& value : option.value.spell(earlier)) option.value.apply(options, value);
      } else if (!finds_as_much(option)) {
        refuse(fmt::format("--{} {} may hide what the run in {} found; leave it out, and that run's applies",
                           option.name, options.given.at(option.name), options.rerun_failed));
      }
    }
  }
  options.level = static_cast<Level>(parse_choice("level", info.level, level_names));
  const std::string subcases = rerun_flags(options.doctest);
  if (!subcases.empty() && subcases != rerun_flags(earlier.doctest))
    refuse_other(options.rerun_failed, "other subcases", subcases.substr(1), "leave that out");
  return options;
}

void require_same_libraries(const Json& leftovers, const RunInfo& now, const std::string& folder) {
  const auto then = leftovers.at("info").get<RunInfo>();
  if (then.backend_version != now.backend_version)
    refuse_other(folder, then.backend_version, now.backend_version, run_anew);
  const Variables before = nccl_settings(then.variables);
  for (const auto& [name, value] : differences(nccl_settings(now.variables), before)) {
    if (now.platform == "host" || (value == withheld && before.contains(name))) continue;
    const std::string earlier = !before.contains(name)     ? "(unset)"
                                : is_public_variable(name) ? before.at(name)
                                                           : withheld;
    refuse_other(folder, fmt::format("{}={}", name, earlier), value, "set it as it was");
  }
  if (!then.other_settings.empty() && then.other_settings != now.other_settings)
    refuse_other(folder, "the settings " + then.other_settings, now.other_settings, "set them as they were");
  require_same_variables(then, folder);
}

std::vector<Case> plan_leftovers(const Json& leftovers, const std::vector<Test>& tests,
                                 const Selection& selection, const Scope& scope) {
  std::vector<Case> plan;
  for (const Json& entry : leftovers.at("tests")) rebuild(entry, tests, scope, plan);
  const Json& failed = leftovers.at("failed");
  for (Case& each : plan) {
    const bool has_failed = failed.contains(each.id);
    // Forcing a protocol that the machine does not offer can corrupt data. A case that failed had its offer.
    each.if_offered =
        leftovers.at("every_algorithm").get<bool>() && each.variant.algorithm != 0 && !has_failed;
    each.requests.clear();
    if (!has_failed) continue;
    each.requests.push_back(std::make_shared<const std::string>("the rerun of " + each.id));
    each.least_repeats = failed.at(each.id).get<std::uint64_t>();
  }
  require_chosen(plan, tests, selection, scope);
  return plan;
}

}  // namespace dtest
