// Judging two benchmarks, case by case. docs/internals/methods.md gives the method.
#pragma once

#include <algorithm>

#include "compare/side.hpp"
#include "stats/quantile.hpp"

namespace dtest {

struct CompareOptions {
  double alpha = 0.01;       ///< The chance of any false alarm among the cases that are tested.
  double min_effect = 0.10;  ///< A smaller slowdown passes, however certain it is.
  std::optional<double> given_threshold;

  /// The slowdown that cannot pass in a case with too few launches for the test. A given one fails it.
  [[nodiscard]] double threshold() const { return given_threshold.value_or(std::max(0.50, min_effect)); }
};

/// `name` is "alpha", "min-effect" or "threshold", and `value` is like "10%" or "0.1". Throws UsageError.
void set_compare_option(CompareOptions& options, std::string_view name, const std::string& value);

/// `inconclusive` is too slow to pass, with too few launches to tell that from noise.
enum class Change : std::uint8_t { same, slower, faster, failed, inconclusive };
std::string_view name(Change change);

/// A case that has figures on both sides, or that failed in NEW and so has none.
struct ComparedCase {
  std::string id;     ///< It ends in the axis `host` if NEW has the case on several sets of hosts.
  std::string hosts;  ///< NEW's.
  std::uint64_t bytes = 0;
  Change change = Change::same;
  std::optional<Failure> failure;
  std::size_t old_launches = 0;
  std::size_t new_launches = 0;
  double old_us = 0;  ///< The median of the launches, as is `new_us`.
  double new_us = 0;
  double ratio = 1;  ///< Of the new time to the old.
  std::optional<stats::Interval> interval;
  /// One-sided towards `ratio`, and adjusted for the number of cases. None with too few launches.
  std::optional<double> p;
  bool unsettled = false;  ///< Slower by the minimum effect, yet not shown to be: it passes.
};

struct Comparison {
  struct Summary {
    std::string label;
    std::size_t launches = 0;
    std::size_t hosts = 0;  ///< Different sets of them.
  };
  struct Difference {
    std::string name;
    std::string old_value;
    std::string new_value;
  };

  CompareOptions options;
  Summary old_side;
  Summary new_side;
  std::vector<ComparedCase> cases;
  std::vector<std::string> only_old;  ///< Any of them fails the comparison.
  std::vector<std::string> only_new;
  std::vector<Difference> differences;
  std::vector<std::string> problems;  ///< NEW's. Any of them fails the comparison.
  std::vector<std::string> notes;
  std::optional<double> geomean;  ///< Of the ratios.
  std::size_t tested = 0;         ///< Cases that the test judged.
  std::size_t untested = 0;       ///< Cases that had too few launches for it.
  std::size_t rounds_needed = 0;  ///< On each side, for the test to judge all.
  RunInfo info;                   ///< NEW's.
  std::vector<std::filesystem::path> inputs;

  [[nodiscard]] std::size_t count(Change change) const;
  [[nodiscard]] std::size_t compared() const { return tested + untested; }
};

Comparison compare(const Side& old_side, const Side& new_side, const CompareOptions& options);

/// 1 if a case is slower or missing, or NEW had a failure; else 2 if a case is inconclusive or none was
/// compared; else 0.
int exit_code_of(const Comparison& comparison);

/// "a, b and 3 more", for `most` = 2 and the separator ", ".
std::string first_few(const std::set<std::string>& values, std::size_t most, std::string_view separator);

// How the cases were judged, and what came of it, in one sentence each.
std::string method_of(const Comparison& comparison);
std::string verdict_of(const Comparison& comparison);
/// "2.03x the time (1.90 to 2.21): 10.2 us, now 20.7 us"
std::string describe(const ComparedCase& compared);

/// The whole comparison, as the console shows it.
std::string describe(const Comparison& comparison, bool color);

inline constexpr const char* comparison_section = "comparison";
/// The JSON text of a run's `comparison_section`.
std::string comparison_json(const Comparison& comparison);

/// What fails a benchmark that is NEW, beside its own failures: an incident "compare/<id>" for each slower or
/// inconclusive case, and one incident "compare" if cases are missing or none was compared.
std::vector<Incident> regressions(const Comparison& comparison);

/// A run with the comparison's exit code, a case for each id, and the section.
Run as_run(const Comparison& comparison);

/// Prints it, and writes the journal and reports of `as_run` unless `folder` is empty. Returns the exit code.
/// Throws UsageError, also for a folder that is one of the inputs.
int conclude_comparison(const Comparison& comparison, const std::string& folder, bool color);

}  // namespace dtest
