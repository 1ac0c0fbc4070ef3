#include "compare/compare.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "compare/match.hpp"
#include "util/errors.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_values = 4;

std::string listed(const std::set<std::string>& values) {
  return values.empty() ? "(none)" : first_few(values, most_values, " | ");
}

std::vector<Comparison::Difference> differences_between(const Side& old_side, const Side& new_side) {
  std::map<std::string, std::array<std::set<std::string>, 2>> facts;
  for (const auto& [name, values] : old_side.facts) facts[name][0] = values;
  for (const auto& [name, values] : new_side.facts) facts[name][1] = values;
  // What a log does not record has not changed for that.
  const bool alike = facts[source_fact][0] == facts[source_fact][1];
  std::vector<Comparison::Difference> differences;
  for (const auto& [name, values] : facts) {
    if (values[0] != values[1] && (alike || (!values[0].empty() && !values[1].empty())))
      differences.push_back({name, listed(values[0]), listed(values[1])});
  }
  return differences;
}

std::vector<std::string> notes_on(const Side& old_side, const Side& new_side) {
  std::vector<std::string> notes;
  notes.reserve(old_side.problems.size());
  for (const std::string& problem : old_side.problems) notes.push_back("OLD: " + problem);
  const auto failed = static_cast<std::size_t>(
      std::ranges::count_if(old_side.cases, [](const Series& series) { return series.failure.has_value(); }));
  if (failed > 0)
    notes.push_back(fmt::format("OLD: {} failed, and gave no figure.", counted(failed, "case")));
  for (const std::string& note : old_side.notes)
    notes.push_back((new_side.notes.contains(note) ? "OLD and NEW: " : "OLD: ") + note);
  for (const std::string& note : new_side.notes) {
    if (!old_side.notes.contains(note)) notes.push_back("NEW: " + note);
  }
  return notes;
}

}  // namespace

void set_compare_option(CompareOptions& options, std::string_view name, const std::string& value) {
  const bool is_alpha = name == "alpha";
  if (!is_alpha && name != "min-effect" && name != "threshold")
    throw UsageError(fmt::format("a comparison has no option --{}", name));
  const std::string typed = lower_case(trimmed(value));
  std::string_view text = typed;
  const bool percent = text.ends_with('%');
  const bool factor = !is_alpha && text.ends_with('x');
  if (percent || factor) text = trimmed(text.substr(0, text.size() - 1));
  if (text.starts_with('+')) text.remove_prefix(1);
  const double number = number_in(text).value_or(-1);
  const double fraction = percent ? number / 100 : factor ? number - 1 : number;
  if (is_alpha && (fraction <= 0 || fraction > 0.5))
    throw UsageError(
        fmt::format("--alpha takes a chance above 0 and up to 50%, like 1% or 0.01, not '{}'", value));
  if (fraction < 0 || (fraction == 0 && name == "threshold"))
    throw UsageError(fmt::format("--{} takes a slowdown like 10%, 0.1 or 1.1x, not '{}'", name, value));
  // Taken for a fraction, a bare 10 would let nearly anything pass.
  if (!percent && !factor && number >= 1)
    throw UsageError(fmt::format("--{0} {1} is ambiguous: write {1}% or {1}x", name, text));
  if (name == "threshold") {
    options.given_threshold = fraction;
  } else {
    (is_alpha ? options.alpha : options.min_effect) = fraction;
  }
}

std::string_view name(Change change) {
  constexpr auto names =
      std::to_array<std::string_view>({"same", "slower", "faster", "failed", "inconclusive"});
  return names.at(static_cast<std::size_t>(change));
}

std::size_t Comparison::count(Change change) const {
  return static_cast<std::size_t>(std::ranges::count(cases, change, &ComparedCase::change));
}

Comparison compare(const Side& old_side, const Side& new_side, const CompareOptions& options) {
  Comparison comparison{
      options, {old_side.label, old_side.launches()}, {new_side.label, new_side.launches()}};
  comparison.problems = new_side.problems;
  judge_cases(comparison, match_cases(comparison, old_side, new_side));
  comparison.differences = differences_between(old_side, new_side);
  comparison.notes = notes_on(old_side, new_side);
  comparison.info = new_side.info;
  comparison.inputs = old_side.inputs;
  comparison.inputs.insert(comparison.inputs.end(), new_side.inputs.begin(), new_side.inputs.end());
  return comparison;
}

int exit_code_of(const Comparison& comparison) {
  if (comparison.count(Change::slower) + comparison.count(Change::failed) > 0 || !comparison.problems.empty())
    return exit_code::failed;
  if (comparison.compared() == 0) return exit_code::usage;
  if (!comparison.only_old.empty()) return exit_code::failed;
  return comparison.count(Change::inconclusive) > 0 ? exit_code::usage : exit_code::passed;
}

}  // namespace dtest
