#pragma once

#include "commands/bench/baseline.hpp"
#include "commands/bench/burn_in/burn_in.hpp"
#include "commands/bench/cases.hpp"
#include "commands/bench/perf/table.hpp"
#include "job/job_command.hpp"

namespace dtest::bench {

class Benchmarks : public JobCommand {
 public:
  Benchmarks(Settings settings, const Options& options);

  void place(const std::vector<int>& host_of) override { site_.host_of = host_of; }
  [[nodiscard]] std::vector<Test> tests(const Scope& scope) override;
  [[nodiscard]] bool times_calls() const override { return true; }
  void check(const std::vector<Case>& plan, const Runtime& runtime) override;
  void describe(RunInfo& info) const override;
  [[nodiscard]] std::shared_ptr<Presenter> presenter(bool color) override;
  void opened(RunLog& log) override;
  void conclude(RunLog& log) override;

 private:
  [[nodiscard]] Test test_of(const Target& target, const std::vector<Point>& points);
  /// Under -N 0, the last case: it goes through the others again, until the data is wrong or a signal comes.
  void repeat_for_ever(World& world);
  void require_memory(const std::string& what, const Load& load, const Runtime& runtime) const;
  void judge_groups(RunLog& log);
  /// Whether the standard level has a case of the same call and group size, with at least as many elements.
  [[nodiscard]] bool is_covered(const Target& target, const Point& point);

  Settings settings_;
  bool names_mode_;
  std::vector<std::string> named_suites_;
  std::optional<Baseline> baseline_;  ///< None under `dtest launch`, which compares all rounds.
  bool color_ = false;
  std::string remarks_;
  Site site_;
  std::vector<Target> targets_ = all_targets(settings_);
  std::vector<std::pair<std::string, Load>> repeated_;  ///< Under -N 0, each case with its id.
  std::optional<BurnIn> burn_in_;
  const RunLog* log_ = nullptr;            ///< On rank 0.
  std::shared_ptr<PerfTable> perf_table_;  ///< On rank 0, under a name of nccl-tests.
  /// By target, the greatest count that is checked for each type, op and group size.
  std::map<const Target*, std::map<std::string, std::uint64_t>> checked_;
};

}  // namespace dtest::bench
