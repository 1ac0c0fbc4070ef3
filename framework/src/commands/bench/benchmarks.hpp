#pragma once

#include "commands/bench/baseline.hpp"
#include "commands/bench/cases.hpp"
#include "job/job_command.hpp"

namespace dtest::bench {

class Benchmarks : public JobCommand {
 public:
  Benchmarks(Settings settings, const Options& options);

  [[nodiscard]] std::vector<Test> tests(const Scope& scope) override;
  [[nodiscard]] bool times_calls() const override { return true; }
  void check(const std::vector<Case>& plan, const Runtime& runtime) override;
  void describe(RunInfo& info) const override;
  [[nodiscard]] std::shared_ptr<Presenter> presenter(bool color) override;
  void conclude(RunLog& log) override;

 private:
  /// Whether the standard level has a case of the same call and group size, with at least as many elements.
  [[nodiscard]] bool is_covered(const Target& target, const Point& point);

  Settings settings_;
  bool names_mode_;
  std::optional<Baseline> baseline_;  ///< None under `dtest launch`, which compares all rounds.
  bool color_ = false;
  std::string remarks_;
  Scope scope_;
  std::vector<Target> targets_ = all_targets();
  /// By target, the greatest count that is checked for each type, op and group size.
  std::map<const Target*, std::map<std::string, std::uint64_t>> checked_;
};

}  // namespace dtest::bench
