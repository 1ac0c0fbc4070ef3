#include "commands/bench/benchmarks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "commands/bench/measure.hpp"
#include "commands/bench/tables.hpp"
#include "core/case_key.hpp"
#include "core/spelling.hpp"
#include "platform/registry.hpp"
#include "report/run_log.hpp"
#include "util/errors.hpp"

namespace dtest::bench {
namespace {

/// nccl-tests fails a run below this part of the floor.
constexpr double tolerated = 0.9;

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
    : settings_(std::move(settings)), names_mode_(options.selection.axes.contains("mode")) {
  if (options.launched_as.empty()) baseline_.emplace(options, false);
  std::vector<std::string_view> suites;
  for (const Target& target : targets_) {
    if (std::ranges::count(suites, target.test.suite) == 0) suites.push_back(target.test.suite);
  }
  for (const Workload& workload : settings_.workloads) {
    for (const std::string& suite : workload.suites) parse_choice("suite", suite, suites);
  }
  if (const PerfProgram* perf = settings_.perf) {
    std::erase_if(targets_, [&](const Target& target) {
      return target.type != Target::Type::library || target.collective != perf->collective;
    });
  }
}

std::vector<Test> Benchmarks::tests(const Scope& scope) {
  // Such a communicator starts a thread for each call, and no id would say so.
  if (!is_blocking(scope.modes.at(0)) && !names_mode_)
    throw UsageError(
        "benchmarks use blocking communicators; unset NCCL_COMM_BLOCKING or leave out --comm-option "
        "blocking, or ask for --mode nonblocking");
  scope_ = scope;
  require_cases(targets_, settings_, scope);
  std::vector<Test> tests;
  for (const Target& target : targets_) {
    auto products = sweep_of(target, settings_, scope);
    if (products.empty()) continue;
    Test& test = tests.emplace_back(target.test);
    test.should_fail = test.may_fail = false;
    test.expected_failures = 0;
    test.sweep = [products = std::move(products)](const Scope&) { return products; };
    test.body = [this, &target](World& world, const detail::Value* values) {
      if (settings_.rehearsal) return;

      const Point point = point_at(target, values);
      const Timing timing{.covered = world.rank() != 0 || is_covered(target, point)};
      measure(world, target, point, settings_.method, timing);
    };
  }
  if (tests.empty()) throw UsageError("these sizes, layouts and roots leave nothing to time");
  return tests;
}

bool Benchmarks::is_covered(const Target& target, const Point& point) {
  const Call& call = point.call;
  if (call.collective == Collective::barrier) return true;  // It has no data to get wrong.
  if (!checked_.contains(&target)) checked_[&target] = greatest_checked_counts(target.test, scope_);
  const auto& counts = checked_[&target];
  const auto found = counts.find(call_key(name(call.dtype), reduces(call.collective) ? name(call.op) : "",
                                          static_cast<std::uint64_t>(point.ranks)));
  return found != counts.end() && found->second >= call.count;
}

void Benchmarks::check(const std::vector<Case>& plan, const Runtime& runtime) {
  const auto available = static_cast<double>(runtime.available_memory());
  for (const Case& each : plan) {
    if (!each.skip_reason.empty()) continue;
    const Target& target = *std::ranges::find_if(targets_, [&](const Target& candidate) {
      return candidate.test.suite == each.test->suite && candidate.test.name == each.test->name;
    });
    const double needed =
        memory_for(target, point_at(target, each.point.data()), settings_.method, runtime.has_streams());
    if (needed <= available) continue;
    constexpr double gibibyte = 1 << 30;
    throw UsageError(
        fmt::format("{} needs {:.1f} GiB of memory on each rank, which has {:.1f}; choose a smaller -e",
                    each.id, needed / gibibyte, available / gibibyte));
  }
}

void Benchmarks::describe(RunInfo& info) const {
  info.settings = bench::describe(settings_);
  info.rerun += method_options(settings_);
  if (settings_.method.checks == 0)
    info.notices.add(Notice::Topic::unchecked, "Checking was off (-c 0): NO result was verified.");
}

std::shared_ptr<Presenter> Benchmarks::presenter(bool color) {
  if (baseline_) baseline_->read();
  color_ = color && settings_.perf == nullptr;
  return settings_.perf != nullptr ? make_perf_table(settings_, remarks_) : make_table(color, remarks_);
}

void Benchmarks::conclude(RunLog& log) {
  if (const auto comparison = baseline_ ? baseline_->compare_with(log.run()) : std::nullopt) {
    remarks_ = dtest::describe(*comparison, color_);
    log.set_section(comparison_section, comparison_json(*comparison));
    for (Incident& incident : regressions(*comparison)) log.add_incident(std::move(incident));
  }
  const std::optional<double> average = average_busbw(log.run());
  if (!settings_.least_busbw || !average || *average >= tolerated * *settings_.least_busbw) return;
  const std::string message =
      fmt::format("the mean busbw is {:.4g} GB/s, below {:.0f}% of NCCL_TESTS_MIN_BW={}", *average,
                  100 * tolerated, *settings_.least_busbw);
  log.add_incident(
      {floor_stage, {.status = Status::failed, .failures = {{Kind::slow, "floor", {}, {}, message}}}});
}

}  // namespace dtest::bench
