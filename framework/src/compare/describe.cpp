// A comparison in words.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compare/compare.hpp"
#include "report/console.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

using Lines = std::vector<std::string>;

constexpr int red = 31;
constexpr int green = 32;
constexpr std::size_t most_rows = 100;
constexpr std::size_t most_listed = 10;

std::string percent(double fraction) { return fmt::format("{:g}%", fraction * 100); }

std::string microseconds(double time) {
  return fmt::format("{:.{}f}", time, time < 1 ? 3 : time < 1000 ? 2 : 0);
}

std::string launches(const Comparison::Summary& side) {
  return fmt::format("{} ({} {}{})", side.label, side.launches, side.launches == 1 ? "launch" : "launches",
                     side.hosts > 1 ? fmt::format(" on each of {} hosts or sets of hosts", side.hosts) : "");
}

std::size_t count_unsettled(const Comparison& comparison) {
  return static_cast<std::size_t>(std::ranges::count(comparison.cases, true, &ComparedCase::unsettled));
}

/// "node2, node5"
std::string hosts_with(const Comparison& comparison, Change change) {
  std::set<std::string> hosts;
  for (const ComparedCase& compared : comparison.cases) {
    if (compared.change == change) hosts.insert(compared.hosts);
  }
  return first_few(hosts, most_rows, ", ");
}

std::string word_for(const ComparedCase& row, bool color) {
  switch (row.change) {
    case Change::same: return row.unsettled ? "same? " : "same  ";
    case Change::faster: return painted("faster", green, color);
    case Change::slower: return painted("SLOWER", red, color);
    case Change::failed: return painted("FAILED", red, color);
    case Change::inconclusive: return painted("SLOW? ", red, color);
  }
  return {};
}

/// All cases if they are few. Otherwise those that changed most, still in their order.
std::vector<const ComparedCase*> cases_to_show(const Comparison& comparison) {
  std::vector<const ComparedCase*> shown;
  for (const ComparedCase& compared : comparison.cases) {
    if (comparison.cases.size() <= most_rows || compared.change != Change::same || compared.unsettled)
      shown.push_back(&compared);
  }
  if (shown.size() > most_rows) {
    std::ranges::stable_sort(shown, std::greater{},
                             [](const ComparedCase* each) { return each->failure ? HUGE_VAL : each->ratio; });
    shown.resize(most_rows);
    std::ranges::sort(shown);
  }
  return shown;
}

void add_table(Lines& lines, const Comparison& comparison, bool color) {
  const std::vector<const ComparedCase*> shown = cases_to_show(comparison);
  constexpr std::string_view figures = "{:>11} {:>10} {:>10} {:>8} {:>13} {:>7}  {}";
  if (!shown.empty()) {
    lines.push_back(
        "      " + fmt::format(figures, "bytes", "old us", "new us", "new/old", "95% interval", "p", "case"));
  }
  for (const ComparedCase* each : shown) {
    const ComparedCase& row = *each;
    lines.push_back(
        word_for(row, color) +
        fmt::format(figures, row.bytes, row.old_launches > 0 ? microseconds(row.old_us) : "-",
                    row.failure ? "-" : microseconds(row.new_us),
                    row.failure ? "-" : fmt::format("{:.2f}", row.ratio),
                    row.interval ? fmt::format("{:.2f}..{:.2f}", row.interval->low, row.interval->high) : "-",
                    row.p ? fmt::format("{:.2g}", *row.p) : "-", row.id));
    if (row.failure) lines.push_back(fmt::format("        {}", split(row.failure->message, '\n').front()));
  }
  if (shown.size() < comparison.cases.size()) {
    lines.push_back(fmt::format("  {} not shown; --results DIR keeps them all",
                                counted(comparison.cases.size() - shown.size(), "case")));
  }
}

void add_list(Lines& lines, const std::string& heading, const Lines& items, std::size_t most = most_listed) {
  if (items.empty()) return;
  lines.push_back(heading);
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) lines.push_back("  " + items[i]);
  if (items.size() > most) lines.push_back(fmt::format("  and {} more", items.size() - most));
}

}  // namespace

std::string first_few(const std::set<std::string>& values, std::size_t most, std::string_view separator) {
  const auto end = std::next(values.begin(), static_cast<int>(std::min(values.size(), most)));
  return fmt::format("{}{}", fmt::join(values.begin(), end, separator),
                     values.size() > most ? fmt::format(" and {} more", values.size() - most) : "");
}

std::string method_of(const Comparison& comparison) {
  const CompareOptions& options = comparison.options;
  if (comparison.compared() == 0) return "No case has a time on both sides.";
  const std::string test = fmt::format(
      "One-sided Mann-Whitney tests on the launches' medians, at a family-wise {} (Holm) with a minimum "
      "effect of {}",
      percent(options.alpha), percent(options.min_effect));
  if (comparison.untested == 0) return test + ".";
  return fmt::format(
      "{} too few launches for a test at a family-wise {}, so neighbouring cases decide, and none passes "
      "with {} more "
      "time ({} rounds on each side would allow the test).",
      comparison.tested == 0 ? "There are"
                             : fmt::format("{}; in {} there are", test, counted(comparison.untested, "case")),
      percent(options.alpha), percent(options.threshold()), comparison.rounds_needed);
}

std::string verdict_of(const Comparison& comparison) {
  Lines parts;
  if (!comparison.problems.empty()) parts.emplace_back("NEW is incomplete or did not run cleanly");
  if (const std::size_t failed = comparison.count(Change::failed); failed > 0)
    parts.push_back(fmt::format("{} failed in NEW", counted(failed, "case")));
  if (comparison.compared() == 0) {
    parts.emplace_back("OLD and NEW have no timed case in common");
  } else {
    parts.push_back(fmt::format(
        "{} slower, {} faster and {} the same{}, at {:.2f}x the time in the geometric mean",
        counted(comparison.count(Change::slower), "case"), comparison.count(Change::faster),
        comparison.count(Change::same),
        comparison.tested == 0 ? fmt::format(" by a threshold of {}", percent(comparison.options.threshold()))
                               : "",
        comparison.geomean.value_or(1)));
  }
  if (const std::size_t open = comparison.count(Change::inconclusive); open > 0)
    parts.push_back(fmt::format("{} inconclusive", open));
  for (const Change change : {Change::failed, Change::slower, Change::inconclusive}) {
    if (comparison.new_side.hosts > 1 && comparison.count(change) > 0)
      parts.push_back(fmt::format("{} on {}", name(change), hosts_with(comparison, change)));
  }
  if (const std::size_t unsettled = count_unsettled(comparison); unsettled > 0)
    parts.push_back(fmt::format("{} in doubt", unsettled));
  if (!comparison.only_old.empty())
    parts.push_back(fmt::format("{} missing from NEW", comparison.only_old.size()));
  if (!comparison.only_new.empty())
    parts.push_back(fmt::format("{} only in NEW and not judged", comparison.only_new.size()));
  return fmt::format("{}.", fmt::join(parts, "; "));
}

std::string describe(const ComparedCase& compared) {
  const auto& interval = compared.interval;
  return fmt::format("{:.2f}x the time{}: {} us, now {} us", compared.ratio,
                     interval ? fmt::format(" ({:.2f} to {:.2f})", interval->low, interval->high) : "",
                     microseconds(compared.old_us), microseconds(compared.new_us));
}

std::string describe(const Comparison& comparison, bool color) {
  Lines lines{"OLD: " + launches(comparison.old_side), "NEW: " + launches(comparison.new_side)};
  Lines differences;
  for (const auto& [name, old_value, new_value] : comparison.differences)
    differences.push_back(fmt::format("{}: {} -> {}", name, old_value, new_value));
  add_list(lines, "What differs:", differences, most_rows);
  add_table(lines, comparison, color);
  add_list(lines, "Missing from NEW, and timed in OLD:", comparison.only_old);
  add_list(lines, "Timed only in NEW:", comparison.only_new);
  add_list(lines, "Failures of NEW:", comparison.problems);
  add_list(lines, "Notes:", comparison.notes);
  if (const std::size_t unsettled = count_unsettled(comparison); unsettled > 0) {
    lines.push_back(
        fmt::format("same?: {} took at least {} more time, which may be noise. More rounds would tell.",
                    counted(unsettled, "case"), percent(comparison.options.min_effect)));
  }
  if (const std::size_t open = comparison.count(Change::inconclusive); open > 0) {
    lines.push_back(fmt::format(
        "SLOW?: {} took too long to pass, but the times scatter too much to call that slower. Repeat the "
        "launches, or give a --threshold that is above this machine's noise.",
        counted(open, "case")));
  }
  if (comparison.compared() > 0) lines.push_back(method_of(comparison));
  const int code = exit_code_of(comparison);
  const char* word = code == exit_code::passed   ? "PASSED"
                     : code == exit_code::failed ? "FAILED"
                     : comparison.compared() > 0 ? "INCONCLUSIVE"
                                                 : "NOTHING COMPARED";
  lines.push_back(fmt::format("{}: {}", painted(word, code == exit_code::passed ? green : red, color),
                              verdict_of(comparison)));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace dtest
