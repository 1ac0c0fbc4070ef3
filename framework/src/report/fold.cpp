#include "report/fold.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/axes.hpp"
#include "core/case_key.hpp"
#include "util/number.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_named = 4;

/// Between words, as "a, b and c".
template <class Words>
std::string listed(const Words& words, const char* conjunction) {
  const std::vector<std::string> all(words.begin(), words.end());
  if (all.size() == 1) return all.front();
  return fmt::format("{} {} {}", fmt::join(all.begin(), all.end() - 1, ", "), conjunction, all.back());
}

using Values = std::set<std::string_view>;
using Counts = std::map<std::string_view, std::size_t>;

/// How many cases have each value of each axis. An id leaves out those that are at their default.
std::map<std::string_view, Counts> count_values(Ids ids, const std::vector<std::string_view>& axes) {
  std::map<std::string_view, Counts> counts;
  std::map<std::string_view, std::size_t> named;
  for (const std::string_view id : ids) {
    for (const CaseKey key{id}; const auto& [axis, value] : key.axes()) {
      ++counts[axis][value];
      ++named[axis];
    }
  }
  for (const std::string_view axis : axes) {
    const AxisSpec& spec = axis_named(axis);
    if (named[axis] < ids.size())
      counts[axis][spec.starts_with_default ? spec.omitted : "default"] = ids.size() - named[axis];
  }
  return counts;
}

Values values_in(const Counts& counts) {
  Values values;
  for (const auto& entry : counts) values.insert(entry.first);
  return values;
}

/// Whether it is more than chance that no failing case has one of the other values.
bool is_telling(const Counts& bad, const Counts& all, std::size_t failing, std::size_t tried) {
  std::size_t alike = 0;
  for (const auto& entry : bad) alike += all.at(entry.first);
  return alike == failing || failing * (tried - alike) >= 3 * tried;
}

std::set<std::uint64_t> numbers_in(const Values& values) {
  std::set<std::uint64_t> numbers;
  for (const std::string_view value : values) {
    const auto number = to_number<std::uint64_t>(value);
    if (!number) return {};
    numbers.insert(*number);
  }
  return numbers;
}

/// What sets the failing values apart from the others that were tried, if that is short to say.
std::string condition(std::string_view axis, const Values& failing, const Values& tried) {
  const std::set<std::uint64_t> bad = numbers_in(failing);
  const std::set<std::uint64_t> all = numbers_in(tried);
  if (!all.empty()) {
    const auto is_between = [&](std::uint64_t number) {
      return number >= *bad.begin() && number <= *bad.rbegin();
    };
    const bool has_gaps = std::ranges::count_if(all, is_between) > std::ssize(bad);
    if (bad.size() == 1 || (bad.size() <= most_named && has_gaps))
      return fmt::format("{} {}", axis, fmt::join(bad, " or "));
    const bool from = *bad.begin() > *all.begin();
    const bool to = *bad.rbegin() < *all.rbegin();
    if (from && to) return fmt::format("{} from {} to {}", axis, *bad.begin(), *bad.rbegin());
    if (from || to)
      return fmt::format("{} {} {}", axis, from ? ">=" : "<=", from ? *bad.begin() : *bad.rbegin());
  }
  Values good;
  std::ranges::set_difference(tried, failing, std::inserter(good, good.end()));
  if (failing.size() <= most_named && failing.size() <= good.size() + 1)
    return fmt::format("{} {}", axis, listed(failing, "or"));
  return good.size() <= most_named ? fmt::format("{} other than {}", axis, listed(good, "and")) : "";
}

}  // namespace

std::pair<std::uint64_t, std::uint64_t> size_of_case(std::string_view id) {
  const CaseKey key{id};
  return {key.count(), key.ranks()};
}

std::string shared_axes(Ids failing, Ids tried) {
  std::vector<std::string_view> axes;
  for (const std::string_view id : tried) {
    for (const CaseKey key{id}; const auto& [axis, value] : key.axes()) {
      if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    }
  }
  auto bad = count_values(failing, axes);
  auto all = count_values(tried, axes);
  std::vector<std::string> conditions;
  std::vector<std::string_view> affected;
  for (const std::string_view axis : axes) {
    if (all[axis].size() < 2) {
      // The console folds each algorithm and protocol apart.
      if (axis_named(axis).role == AxisSpec::Role::path)
        conditions.push_back(fmt::format("{} {}", axis, all[axis].begin()->first));
    } else if (bad[axis].size() == all[axis].size()) {
      affected.push_back(axis == "ranks" ? "group size" : axis);
    } else if (bad[axis].size() == 1 || axis == "count" ||
               is_telling(bad[axis], all[axis], failing.size(), tried.size())) {
      std::string text = condition(axis, values_in(bad[axis]), values_in(all[axis]));
      if (!text.empty()) conditions.push_back(std::move(text));
    }
  }
  std::vector<std::string> parts;
  if (!conditions.empty()) parts.push_back(fmt::format("all have {}", fmt::join(conditions, ", ")));
  if (!affected.empty()) parts.push_back(fmt::format("every {} is affected", listed(affected, "and")));
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace dtest
