#include "commands/bench/benchmarks.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "commands/bench/groups/speed.hpp"
#include "commands/bench/measure.hpp"
#include "commands/bench/tables.hpp"
#include "core/case_key.hpp"
#include "core/spelling.hpp"
#include "platform/registry.hpp"
#include "report/run_log.hpp"
#include "util/errors.hpp"
#include "world/team.hpp"

namespace dtest::bench {
namespace {

/// nccl-tests fails a run below this part of the floor.
constexpr double tolerated = 0.9;

constexpr const char* endless_test = "later cycles";

std::string call_key(std::string_view dtype, std::string_view op, std::uint64_t ranks) {
  return fmt::format("{} {} {}", dtype, op, ranks);
}

std::map<std::string, std::uint64_t> greatest_checked_counts(const Test& bench, const Scope& scope) {
  std::vector<Test> tests = tests_as_written();
  name_tests(tests);
  const std::string stem = bench.name.substr(0, bench.name.rfind("bench"));
  std::erase_if(tests, [&](const Test& test) {
    return test.suite != bench.suite || (test.name != stem + "exact" && test.name != stem + "bounded");
  });
  std::map<std::string, std::uint64_t> counts;
  for (const Case& each :
       tests.empty() ? std::vector<Case>{} : make_plan(tests, {.suites = {bench.suite}}, scope)) {
    const CaseKey key{each.id};
    std::uint64_t& count = counts[call_key(key.text("dtype"), key.text("op"), key.ranks())];
    count = std::max(count, key.count());
  }
  return counts;
}

}  // namespace

Benchmarks::Benchmarks(Settings settings, const Options& options)
    : settings_(std::move(settings)),
      names_mode_(options.selection.axes.contains("mode")),
      named_suites_(options.selection.suites) {
  if (options.launched_as.empty()) baseline_.emplace(options, false);
  std::vector<std::string_view> suites;
  for (const Target& target : targets_) {
    if (std::ranges::count(suites, target.test.suite) == 0) suites.push_back(target.test.suite);
  }
  for (const Workload& workload : settings_.workloads) {
    for (const std::string& suite : workload.suites) parse_choice("suite", suite, suites);
  }
  if (settings_.perf != nullptr && settings_.perf->pattern == PerfPattern::hypercube &&
      settings_.workloads.front().issue.grouped > 0)
    throw UsageError("-m: the steps of a hypercube build on each other, so they cannot be in one group");
}

std::vector<Test> Benchmarks::tests(const Scope& scope) {
  // Such a communicator starts a thread for each call, and no id would say so.
  if (!is_blocking(scope.modes.at(0)) && !names_mode_)
    throw UsageError(
        "benchmarks use blocking communicators; unset NCCL_COMM_BLOCKING or leave out --comm-option "
        "blocking, or ask for --mode nonblocking");
  site_.scope = scope;
  for (const Workload& workload : settings_.workloads) {
    if (settings_.in_one_process && scope.ranks > 1 &&
        (settings_.scaling != Scaling::none || !workload.ranks.empty()))
      throw UsageError("with -g, --scaling and --ranks go over the GPUs of one process; start only one");
    for (const MemoryKind memory : workload.memories) {
      if (std::ranges::count(scope.memories, memory) == 0)
        throw UsageError(
            fmt::format("-R {} (--memory {}): the collectives of this library and version use no such memory",
                        static_cast<int>(memory), name(memory)));
    }
  }
  if (settings_.in_one_process && !scope.on_gpus)
    throw UsageError(fmt::format("-g {}: only a backend on GPUs has several in one process", settings_.gpus));
  require_cases(targets_, settings_, site_);
  std::vector<Test> tests;
  std::vector<Load> loads;
  for (const Target& target : targets_) {
    const std::vector<Point> points = points_of(target, settings_, site_);
    if (points.empty()) continue;
    if (settings_.burn_in == 0) {
      tests.push_back(test_of(target, points));
    } else if (target.type == Target::Type::library && target.collective != Collective::all_to_all_v) {
      // An uneven all-to-all has other traffic each time, and so no level to fall from.
      for (const Point& point : points) loads.push_back({&target, point});
    }
  }
  if (!loads.empty()) tests.push_back(burn_in_.emplace(settings_, std::move(loads), site_.host_of).test());
  if (tests.empty()) throw UsageError("these sizes, layouts, roots and splits leave nothing to time");
  for (const Target& target : targets_) {
    const std::string& suite = target.test.suite;
    if (settings_.burn_in == 0 && std::ranges::count(named_suites_, normalized(suite), normalized) > 0 &&
        std::ranges::count(tests, suite, &Test::suite) == 0)
      throw UsageError("these options leave nothing to time in " + suite);
  }
  if (settings_.is_endless) {
    tests.push_back({.suite = tests.front().suite,
                     .name = endless_test,
                     .body = [this](World& world, const detail::Value*) { repeat_for_ever(world); }});
  }
  return tests;
}

Test Benchmarks::test_of(const Target& target, const std::vector<Point>& points) {
  Test test = target.test;
  test.should_fail = test.may_fail = false;
  test.expected_failures = 0;
  if (target.gpus > 0) {
    // All its cases share one Clique, as those of a user's collective share its object.
    test.subject = this;
    test.connects_itself = true;
  }
  test.sweep = [products = sweep_of(target, points, settings_)](const Scope&) { return products; };
  test.body = [this, &target](World& world, const detail::Value* values) {
    if (settings_.rehearsal) return;
    const Point point = point_at(target, values, settings_);
    SplitWorlds worlds{world, site_.host_of};
    measure(worlds, target, point, settings_.method,
            {.covered = world.rank() != 0 || is_covered(target, point)});
  };
  return test;
}

void Benchmarks::repeat_for_ever(World& world) {
  detail::CaseContext& context = detail::Team::of(world).context;
  SplitWorlds worlds{world, site_.host_of};
  bool has_failed = log_ != nullptr && Tally{log_->run()}[Status::failed] > 0;
  while (!world.exchange(static_cast<char>(has_failed)).at(0) && !repeated_.empty() && !settings_.rehearsal) {
    for (const auto& [id, load] : repeated_) {
      context.services.paths.begin_repeat();
      measure(worlds, *load.target, load.point, settings_.method, {});
      const std::shared_ptr<Timing> timing = std::exchange(context.timing, nullptr);
      if (!timing) continue;
      perf_table_->repeated(id, *timing);
      has_failed |= timing->wrong > 0;
    }
  }
}

bool Benchmarks::is_covered(const Target& target, const Point& point) {
  const Call& call = point.call;
  if (call.collective == Collective::barrier) return true;  // It has no data to get wrong.
  if (target.gpus > 0) return false;
  if (!checked_.contains(&target)) checked_[&target] = greatest_checked_counts(target.test, site_.scope);
  const auto& counts = checked_[&target];
  const auto found = counts.find(call_key(name(call.dtype), reduces(call.collective) ? name(call.op) : "",
                                          static_cast<std::uint64_t>(lead_size(point, site_.host_of))));
  return found != counts.end() && found->second >= call.count;
}

void Benchmarks::check(const std::vector<Case>& plan, const Runtime& runtime) {
  if (burn_in_) {
    for (const Load& load : burn_in_->loads()) require_memory("the burn-in", load, runtime);
    return;
  }
  for (const Case& each : plan) {
    if (!each.skip_reason.empty() || each.test->name == endless_test) continue;
    const Target& target = *std::ranges::find_if(targets_, [&](const Target& candidate) {
      return candidate.test.suite == each.test->suite && candidate.test.name == each.test->name;
    });
    const Load load{&target, point_at(target, each.point.data(), settings_)};
    require_memory(each.id, load, runtime);
    if (settings_.is_endless) repeated_.emplace_back(each.id, load);
  }
}

void Benchmarks::require_memory(const std::string& what, const Load& load, const Runtime& runtime) const {
  constexpr double gibibyte = 1 << 30;
  Point point = load.point;
  point.ranks = lead_size(point, site_.host_of);
  const double needed = memory_for(*load.target, point, settings_.method, runtime.has_streams());
  const auto available = static_cast<double>(runtime.available_memory());
  if (needed <= available) return;
  throw UsageError(
      fmt::format("{} needs {:.1f} GiB of memory on each rank, which has {:.1f}; choose a smaller -e", what,
                  needed / gibibyte, available / gibibyte));
}

void Benchmarks::describe(RunInfo& info) const {
  info.settings = bench::describe(settings_);
  info.rerun += method_options(settings_);
  info.rerun_selection += settings_.rerun_selection;
  if (settings_.method.checks == 0)
    info.notices.add(Notice::Topic::unchecked, "Checking was off (-c 0): NO result was verified.");
}

std::shared_ptr<Presenter> Benchmarks::presenter(bool color) {
  if (baseline_) baseline_->read();
  color_ = color && settings_.perf == nullptr;
  if (settings_.perf == nullptr) return make_table(color, remarks_);
  return perf_table_ = std::make_shared<PerfTable>(settings_, site_.host_of, remarks_);
}

void Benchmarks::opened(RunLog& log) {
  log_ = &log;
  if (burn_in_) burn_in_->opened(log);
}

/// The programs of nccl-tests judge no group, and scripts do not expect them to. A burn-in judges its own.
void Benchmarks::judge_groups(RunLog& log) {
  const bool is_split = std::ranges::any_of(log.run().cases, [](const CaseRecord& record) {
    return record.outcome.timing && !record.outcome.timing->groups.empty();
  });
  if (settings_.perf != nullptr || burn_in_ || settings_.rehearsal || (!is_split && settings_.floors.empty()))
    return;
  SpeedVerdict verdict = judge_speed(log.run(), settings_.floors);
  remarks_ += (remarks_.empty() ? "" : "\n\n") + verdict.table();
  log.set_section("speed", verdict.json());
  if (!verdict.failures.empty() && std::ranges::count(log.run().incidents, "speed", &Incident::stage) == 0)
    log.add_incident({"speed", {.status = Status::failed, .failures = std::move(verdict.failures)}});
}

void Benchmarks::conclude(RunLog& log) {
  if (const auto comparison = baseline_ ? baseline_->compare_with(log.run()) : std::nullopt) {
    remarks_ = dtest::describe(*comparison, color_);
    log.set_section(comparison_section, comparison_json(*comparison));
    for (Incident& incident : regressions(*comparison)) log.add_incident(std::move(incident));
  }
  judge_groups(log);
  if (burn_in_) remarks_ = burn_in_->remarks();
  const std::optional<double>& least_busbw = settings_.variables.least_busbw;
  const std::optional<double> average = average_busbw(log.run());
  if (!least_busbw || !average || *average >= tolerated * *least_busbw) return;
  const std::string message =
      fmt::format("the mean busbw is {:.4g} GB/s, below {:.0f}% of NCCL_TESTS_MIN_BW={}", *average,
                  100 * tolerated, *least_busbw);
  log.add_incident(
      {floor_stage, {.status = Status::failed, .failures = {{Kind::slow, "floor", {}, {}, message}}}});
}

}  // namespace dtest::bench
