#include "plan/plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include "core/spelling.hpp"
#include "plan/requests.hpp"
#include "plan/test_planner.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// Whether `pattern` is a glob that could match an id of this test. That spares sweeping all the others.
bool may_match_under(std::string_view pattern, std::string_view path) {
  const std::size_t wildcard = pattern.find_first_of("*?");
  return wildcard != std::string_view::npos &&
         path.starts_with(pattern.substr(0, std::min(wildcard, path.size())));
}

bool is_name_of(const Test& test, const std::string& word) {
  return word == test.name || word == test.written_name;
}

bool matches_test(const std::string& glob, const Test& test) {
  return matches_glob(glob, path_of(test)) || matches_glob(glob, test.name) || glob == test.written_name;
}

bool names_all(const Selection& selection) {
  const auto named = selection.axes.find("algo");
  if (named == selection.axes.end() || std::ranges::count(named->second, "all", normalized) == 0)
    return false;
  if (named->second.size() > 1) throw UsageError("--algo: all cannot stand beside other algorithms");
  return true;
}

/// A stable sort for keys that have few values. It moves each case once, as a plan may have millions.
template <class KeyOf>
void group_by(std::vector<Case>& cases, KeyOf key_of) {
  std::map<std::invoke_result_t<KeyOf, const Case&>, std::vector<Case*>> groups;
  for (Case& each : cases) groups[key_of(each)].push_back(&each);
  if (groups.size() < 2) return;
  std::vector<Case> grouped;
  grouped.reserve(cases.size());
  for (const auto& group : groups) {
    for (Case* each : group.second) grouped.push_back(std::move(*each));
  }
  cases = std::move(grouped);
}

/// Keeps track of which parts of the selection have had an effect.
class Planner {
 public:
  Planner(const std::vector<Test>& tests, const Selection& selection, const Scope& scope)
      : tests_(tests),
        selection_(selection),
        scope_(scope),
        unmatched_(selection.cases.begin(), selection.cases.end()) {
    for (const auto& [axis, texts] : selection.axes) {
      if (axis == "algo" && every_algorithm_) continue;
      const AxisSpec& spec = axis_named(axis);
      for (const std::string& text : texts) {
        const Value value = spec.name.empty()
                                ? detail::own_value(text)
                                : prefixed("--" + axis + ": ", [&] { return spec.parse(text, scope); });
        replacements_[axis].push_back(value);
        if (spec.help == nullptr)
          of_values_[axis].try_emplace(value, book_.named("axis", fmt::format("{}={}", axis, text)));
        else if (spec.role != AxisSpec::Role::path)
          of_values_[axis].try_emplace(value, book_.named(axis, spec.show(value, scope)));
      }
    }
    const std::set<std::string> suites = chosen_suites();
    for (const std::string& suite : selection.suites.empty() ? std::set<std::string>{} : suites) {
      const auto test =
          std::ranges::find(tests, suite, [](const Test& each) { return normalized(each.suite); });
      of_suites_[suite] = book_.named("suite", test->suite);
    }
    for (const std::string& path : selection.tests) {
      if (std::ranges::count(tests, path, path_of) == 0)
        throw UsageError(fmt::format("--test: there is no test '{}'", path));
    }
    if (!replacements_.empty() && selection.cases.empty()) require_room(suites);
    for (const Test& test : tests) {
      const std::string suite = normalized(test.suite);
      if (!suites.contains(suite) || !is_among_named(test)) continue;
      const std::size_t first = plan_.size();
      add_test(test);
      for (std::size_t index = first; index < plan_.size() && !of_suites_.empty(); ++index)
        plan_[index].requests.push_back(of_suites_.at(suite));
    }
    check_effects();
    if (selection.cases.empty()) book_.require_cases(plan_);
    for (const std::string& glob : selection.excluded) exclude(glob);
    // Changing either means new communicators.
    group_by(plan_,
             [](const Case& each) { return std::pair{each.variant.algorithm, each.variant.protocol}; });
  }

  std::vector<Case> plan() && { return std::move(plan_); }

 private:
  [[nodiscard]] bool is_among_named(const Test& test) const {
    return selection_.tests.empty() || std::ranges::count(selection_.tests, path_of(test)) > 0;
  }

  [[nodiscard]] bool is_suite(const std::string& word) const {
    return std::ranges::count(tests_, word, &Test::suite) > 0;
  }

  [[nodiscard]] bool has_all_axes(const TestPlanner& planner) const {
    return std::ranges::all_of(replacements_, [&](const auto& axis) { return planner.has_axis(axis.first); });
  }

  /// Long lists of values multiply in every test, and building that many cases would take minutes.
  void require_room(const std::set<std::string>& suites) const {
    double cases = 0;
    for (const Test& test : tests_) {
      if (!suites.contains(normalized(test.suite)) || (test.opt_in && selection_.suites.empty())) continue;
      if (const TestPlanner planner{test, scope_}; has_all_axes(planner))
        cases += planner.least_rows(replacements_);
    }
    if (cases > most_cases)
      throw UsageError(fmt::format("the plan would have more than {} cases", most_cases));
  }

  [[nodiscard]] std::set<std::string> chosen_suites() const {
    std::set<std::string_view> distinct;
    for (const Test& test : tests_) distinct.insert(test.suite);
    const std::vector<std::string_view> all{distinct.begin(), distinct.end()};
    std::set<std::string> chosen;
    for (const std::string& suite : selection_.suites)
      chosen.insert(normalized(all.at(parse_choice("suite", suite, all))));
    if (selection_.suites.empty())
      std::ranges::transform(all, std::inserter(chosen, chosen.end()), normalized);
    return chosen;
  }

  /// A whole id fixes every axis but the two that a user adds to a rerun line to try other paths.
  void add_named(const TestPlanner& planner, const Case& named, std::vector<Case>& cases) {
    const std::vector<Case> chosen = planner.with_choices(named, replacements_);
    const auto is_choice = [](const auto& axis) {
      return axis_named(axis.first).role == AxisSpec::Role::path;
    };
    replaced_ |= chosen.back().id != named.id && std::ranges::all_of(replacements_, is_choice);
    cases.insert(cases.end(), chosen.begin(), chosen.end());
    if (names_all(selection_))
      std::ranges::move(planner.forced(chosen, {{"mode", {}}}), std::back_inserter(cases));
  }

  void add_test(const Test& test) {
    // A program may have thousands of these, and every rank plans them.
    if (!test.sweep && !test.opt_in && replacements_.empty() && selection_.cases.empty() &&
        test.from_level <= scope_.level && (!every_algorithm_ || scope_.choices.empty()))
      return plan_.push_back({&test, path_of(test), {}, scope_.ranks, {}, why_skipped(test, scope_.ranks)});
    const TestPlanner planner{test, scope_};
    // A test that ignored --dtype would give a pass for a type that was never tried.
    const bool has_axes = has_all_axes(planner);
    std::vector<Case> cases;
    std::vector<const std::string*> globs;
    // A glob such as "*" does not ask for an opt-in test, but one that starts with its suite does.
    const auto names_suite = [&](const std::string& pattern) {
      return pattern.starts_with(test.suite + "/") || (is_name_of(test, pattern) && !is_suite(pattern));
    };
    if (test.opt_in && selection_.suites.empty() && std::ranges::none_of(selection_.cases, names_suite))
      return;
    const auto names_test = [&](const std::string& pattern) {
      return is_name_of(test, pattern) || pattern == path_of(test) ||
             pattern.starts_with(path_of(test) + "/");
    };
    if (test.from_level > scope_.level && std::ranges::none_of(selection_.cases, names_test)) return;
    std::vector<Request> of_whole_test;
    for (const std::string& pattern : selection_.cases) {
      if (auto named = prefixed("--case: ", [&] { return planner.from_id(pattern); })) {
        const std::size_t first = cases.size();
        add_named(planner, *named, cases);
        for (Case& each : std::span{cases}.subspan(first))
          each.requests.push_back(book_.named("case", pattern));
        unmatched_.erase(pattern);
      } else if (matches_test(pattern, test)) {
        of_whole_test.push_back(book_.named("case", pattern));
        if (has_axes) unmatched_.erase(pattern);
      } else if (may_match_under(pattern, path_of(test))) {
        globs.push_back(&pattern);
      }
    }

    const std::size_t named = cases.size();
    const bool whole_test = selection_.cases.empty() || !of_whole_test.empty();
    const bool sweeps = has_axes && (whole_test || !globs.empty());
    std::vector<Case> all = sweeps ? planner.sweep(replacements_) : std::vector<Case>{};
    if (every_algorithm_) std::ranges::move(planner.forced(all, replacements_), std::back_inserter(all));
    cases.reserve(named + all.size());
    for (Case& swept : all) {
      swept.requests = of_whole_test;
      for (const std::string* glob : globs) {
        if (!matches_glob(*glob, swept.id)) continue;
        swept.requests.push_back(book_.named("case", *glob));
        unmatched_.erase(*glob);
      }
      if (!whole_test && swept.requests.empty()) continue;
      // A sweep without a point has a case all the same, which says so.
      for (const auto& [axis, requests] : of_values_) {
        if (swept.point.empty()) break;
        const auto found = requests.find(swept.point[planner.place_of(axis)]);
        if (found != requests.end()) swept.requests.push_back(found->second);
      }
      cases.push_back(std::move(swept));
    }
    if (cases.size() > named) replaced_ = true;

    // The largest group first, and each size in one stretch, through which the other ranks sleep.
    group_by(cases, [](const Case& each) { return -each.ranks; });
    std::unordered_set<std::string_view> seen(cases.size());
    std::vector<Case*> distinct;
    for (Case& each : cases) {
      if (seen.insert(each.id).second) distinct.push_back(&each);
    }
    for (Case* each : distinct) plan_.push_back(std::move(*each));
    if (plan_.size() > most_cases)
      throw UsageError(fmt::format("the plan has more than {} cases", most_cases));
  }

  void exclude(const std::string& glob) {
    const std::size_t removed = std::erase_if(plan_, [&](const Case& each) {
      return normalized(glob) == normalized(each.test->suite) || matches_glob(glob, each.id) ||
             matches_test(glob, *each.test);
    });
    if (removed == 0)
      throw UsageError(fmt::format("--exclude '{}' matches none of the cases that are left", glob));
    if (plan_.empty()) throw UsageError(fmt::format("--exclude '{}' leaves no case", glob));
  }

  void check_effects() const {
    if (tests_.empty()) throw UsageError("this program has no tests");
    if (!replacements_.empty() && !replaced_) {
      std::string options;
      for (const auto& axis : replacements_)
        options += (axis_named(axis.first).help == nullptr ? " --axis " : " --") + axis.first;
      throw UsageError(
          fmt::format("no case is left with{}: the chosen tests lack such an axis, --case matches none of "
                      "their new ids, or a whole id already fixes it",
                      options));
    }
    if (!unmatched_.empty()) {
      if (const std::string& word = *unmatched_.begin(); is_suite(word))
        throw UsageError(fmt::format("--case '{0}' matches no case; did you mean --suite {0}?", word));
      std::vector<std::string> paths(tests_.size());
      std::ranges::transform(tests_, paths.begin(), path_of);
      const std::string_view guess =
          nearest(*unmatched_.begin(), std::vector<std::string_view>{paths.begin(), paths.end()});
      throw UsageError(fmt::format("--case '{}' matches no case{}{} --list shows the ids.",
                                   *unmatched_.begin(),
                                   selection_.suites.empty() ? "" : " of the chosen suites",
                                   guess.empty() ? "." : fmt::format("; did you mean '{}'?", guess)));
    }
  }

  const std::vector<Test>& tests_;
  const Selection& selection_;
  const Scope& scope_;
  Replacements replacements_;
  RequestBook book_;
  std::map<std::string, Request> of_suites_;
  std::map<std::string, std::map<Value, Request>> of_values_;
  std::set<std::string> unmatched_;
  bool every_algorithm_ = wants_every_algorithm(selection_, scope_.level);
  bool replaced_ = false;
  std::vector<Case> plan_;
};

}  // namespace

bool wants_every_algorithm(const Selection& selection, Level level) {
  return names_all(selection) || (level == Level::full && !selection.axes.contains("algo"));
}

std::vector<Case> make_plan(const std::vector<Test>& tests, const Selection& selection, const Scope& scope) {
  return Planner{tests, selection, scope}.plan();
}

}  // namespace dtest
