#include "runner/plan.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/prefixed.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "runner/cover.hpp"

namespace dtest {
namespace {

using detail::Axis;
using detail::Product;
using Replacements = std::map<std::string, std::vector<Value>>;

std::string why_skipped(const Test& test, int ranks) {
  if (test.skip) return "marked with doctest::skip";
  return ranks < test.min_ranks ? fmt::format("needs at least {} ranks", test.min_ranks) : "";
}

/// Whether `pattern` is a glob that could match an id of this test. That spares sweeping all the others.
bool may_match_under(std::string_view pattern, std::string_view path) {
  const std::size_t wildcard = pattern.find_first_of("*?");
  return wildcard != std::string_view::npos &&
         path.starts_with(pattern.substr(0, std::min(wildcard, path.size())));
}

/// The axes of one product.
struct Grid {
  std::vector<std::vector<Value>> values;
  std::vector<Dimension> dimensions;
  double least_rows = 1;
};

/// The cases of one test.
class TestPlanner {
 public:
  TestPlanner(const Test& test, const Scope& scope)
      : test_(test),
        scope_(scope),
        path_(path_of(test)),
        products_(test.sweep ? test.sweep(scope) : std::vector<Product>(1)) {
    if (products_.empty()) return;
    for (const Axis& axis : products_.front()) names_.push_back(axis.name);
    check_names();
    own_axes_ = names_.size();
    // The runner acts on these, so every test has them.
    for (const char* name : {"ranks", "mode", "algo", "proto"}) {
      if (has_axis(name)) continue;
      names_.emplace_back(name);
      const Axis axis{name, [name](const Scope& given) { return std::vector{*default_value(name, given)}; }};
      for (Product& product : products_) product.push_back(axis);
    }
  }

  [[nodiscard]] bool has_axis(std::string_view name) const { return std::ranges::count(names_, name) > 0; }

  [[nodiscard]] std::vector<Case> sweep(const Replacements& replacements) const {
    std::vector<Case> cases;
    for (const Product& product : products_) add_product(product, replacements, cases);
    if (cases.empty()) {
      cases.push_back({&test_, path_, {}, scope_.ranks, {}, "its sweep has no point in this job"});
    }
    return cases;
  }

  [[nodiscard]] double least_rows(const Replacements& replacements) const {
    double rows = 0;
    for (const Product& product : products_) rows += grid_of(product, replacements).least_rows;
    return rows;
  }

  /// The case that `id` spells out, whether or not the sweep has that point.
  [[nodiscard]] std::optional<Case> from_id(std::string_view id) const {
    if (!id.starts_with(path_ + "/")) return std::nullopt;
    id.remove_prefix(path_.size() + 1);
    if (id.find_first_of("*?/") != std::string_view::npos) return std::nullopt;
    std::map<std::string_view, std::string_view> given;
    for (const std::string_view pair : split(id, ',')) {
      const auto sides = split(pair, '=');
      if (sides.size() != 2 || !has_axis(trimmed(sides[0])) ||
          !given.emplace(trimmed(sides[0]), sides[1]).second) {
        return std::nullopt;
      }
    }
    std::vector<Value> point;
    for (const std::string& name : names_) {
      const auto text = given.find(name);
      const auto value =
          text == given.end() ? default_of(point.size()) : parse_value(name, text->second, scope_);
      if (!value)
        throw UsageError(fmt::format("a whole id of {} has to give {}=; a glob needs a *", path_, name));
      point.push_back(*value);
    }
    if (!fit_into_group(point, [](const std::string&) { return true; }))
      throw UsageError(fmt::format("the root or shift in '{}' is not below its number of ranks", id));
    return make_case(std::move(point));
  }

 private:
  [[nodiscard]] std::optional<Value> default_of(std::size_t axis) const {
    return products_.front()[axis].usually_zero ? 0 : default_value(names_[axis], scope_);
  }

  void check_names() const {
    const bool plain = std::ranges::all_of(names_, [&](const std::string& name) {
      return !name.empty() && std::ranges::count(names_, name) == 1 && name == printable_line(name) &&
             name.find_first_of(",=/*? ") == std::string::npos;
    });
    const bool alike = std::ranges::all_of(products_, [&](const Product& product) {
      return std::ranges::equal(product, names_, {}, &Axis::name);
    });
    if (plain && alike) return;
    throw UsageError(
        fmt::format("the axes of {} need names that are single, different words, and the same in each "
                    "term of a sum; they are {}",
                    path_, fmt::join(names_, ", ")));
  }

  /// A test may give one of the runner's axes as plain numbers.
  void check_values(const std::string& name, const std::vector<Value>& values) const {
    const auto least = name == "ranks" ? 1 : 0;
    const auto most = name == "ranks"   ? scope_.ranks
                      : name == "mode"  ? std::ssize(scope_.modes) - 1
                      : name == "algo"  ? std::ssize(scope_.algorithms) - 1
                      : name == "proto" ? std::ssize(scope_.protocols) - 1
                                        : -1;
    for (const Value value : values) {
      if (most < 0 || (value >= least && value <= most)) continue;
      throw UsageError(fmt::format("the axis {} of {} has the value {}, and this job allows {} to {}{}", name,
                                   path_, value, least, most,
                                   name == "ranks" ? "; group_sizes() leaves out what does not fit" : ""));
    }
  }

  [[nodiscard]] Grid grid_of(const Product& product, const Replacements& replacements) const {
    Grid grid;
    auto& [values, dimensions, combinations] = grid;
    for (const Axis& axis : product) {
      std::vector<Value>& own = values.emplace_back(axis.values(scope_));
      if (!replacements.contains(axis.name)) check_values(axis.name, own);
      if (axis.name == "ranks" && scope_.ranks >= test_.min_ranks) {
        std::erase_if(own, [&](Value size) { return size < test_.min_ranks; });
      }
      const auto replaced = replacements.find(axis.name);
      if (replaced != replacements.end()) own = replaced->second;
      // Values that the user names are all combined with each other.
      dimensions.push_back({own.size(), axis.spread && replaced == replacements.end()});
      if (!dimensions.back().spread) combinations *= static_cast<double>(own.size());
    }
    return grid;
  }

  void add_product(const Product& product, const Replacements& replacements, std::vector<Case>& cases) const {
    const auto [values, dimensions, combinations] = grid_of(product, replacements);
    if (combinations + static_cast<double>(cases.size()) > most_cases) {
      throw UsageError(fmt::format("{} would have more than {} cases", path_, most_cases));
    }
    for (const auto& row : cover(dimensions)) {
      std::vector<Value> point(row.size());
      for (std::size_t axis = 0; axis < row.size(); ++axis) point[axis] = values[axis][row[axis]];
      if (fit_into_group(point, [&](const std::string& name) { return replacements.contains(name); }))
        cases.push_back(make_case(std::move(point)));
    }
  }

  /// Wraps a root or shift around a smaller group. False if it is too large and the user has named it.
  template <class IsNamed>
  [[nodiscard]] bool fit_into_group(std::vector<Value>& point, IsNamed is_named) const {
    const Value ranks = point[static_cast<std::size_t>(std::ranges::find(names_, "ranks") - names_.begin())];
    for (std::size_t axis = 0; axis < names_.size(); ++axis) {
      if (!is_within_group(names_[axis])) continue;
      if ((point[axis] < 0 || point[axis] >= ranks) && is_named(names_[axis])) return false;
      point[axis] %= ranks;
    }
    return true;
  }

  [[nodiscard]] Case make_case(std::vector<Value> point) const {
    Case made{&test_, path_, std::move(point)};
    char separator = '/';
    for (std::size_t axis = 0; axis < names_.size(); ++axis) {
      const std::string& name = names_[axis];
      const Value value = made.point[axis];
      if (name == "ranks") made.ranks = static_cast<int>(value);
      if (name == "mode") made.variant.mode = static_cast<std::size_t>(value);
      if (name == "algo") made.variant.algorithm = static_cast<std::size_t>(value);
      if (name == "proto") made.variant.protocol = static_cast<std::size_t>(value);
      // A swept group size is always named, so that the id means the same in a larger job.
      if (value == default_of(axis) && (name != "ranks" || axis >= own_axes_)) continue;
      made.id.append(1, std::exchange(separator, ','))
          .append(name)
          .append("=")
          .append(show_value(name, value, scope_));
    }
    made.skip_reason = why_skipped(test_, made.ranks);
    return made;
  }

  const Test& test_;
  const Scope& scope_;
  std::string path_;
  std::vector<Product> products_;
  std::vector<std::string> names_;
  std::size_t own_axes_ = 0;
};

/// Keeps track of which parts of the selection have had an effect.
class Planner {
 public:
  Planner(const std::vector<Test>& tests, const Selection& selection, const Scope& scope)
      : tests_(tests),
        selection_(selection),
        scope_(scope),
        unmatched_(selection.cases.begin(), selection.cases.end()) {
    for (const auto& [axis, texts] : selection.axes) {
      for (const std::string& text : texts)
        replacements_[axis].push_back(
            prefixed("--" + axis + ": ", [&] { return parse_value(axis, text, scope); }));
    }
    const std::set<std::string> suites = chosen_suites();
    if (!replacements_.empty() && selection.cases.empty()) require_room(suites);
    for (const Test& test : tests) {
      if (suites.contains(normalized(test.suite))) add_test(test);
    }
    check_effects();
    for (const std::string& glob : selection.excluded) exclude(glob);
    // Changing either means new communicators.
    std::ranges::stable_sort(
        plan_, {}, [](const Case& each) { return std::pair{each.variant.algorithm, each.variant.protocol}; });
  }

  std::vector<Case> plan() && { return std::move(plan_); }

 private:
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

  void add_test(const Test& test) {
    // A program may have thousands of these, and every rank plans them.
    if (!test.sweep && !test.opt_in && replacements_.empty() && selection_.cases.empty())
      return plan_.push_back({&test, path_of(test), {}, scope_.ranks, {}, why_skipped(test, scope_.ranks)});
    const TestPlanner planner{test, scope_};
    // A test that ignored --dtype would give a pass for a type that was never tried.
    const bool has_axes = has_all_axes(planner);
    std::vector<Case> cases;
    std::vector<const std::string*> globs;
    // A glob such as "*" does not ask for an opt-in test, but one that starts with its suite does.
    const auto names_suite = [&](const std::string& pattern) {
      return pattern.starts_with(test.suite + "/") || (pattern == test.name && !is_suite(pattern));
    };
    if (test.opt_in && selection_.suites.empty() && std::ranges::none_of(selection_.cases, names_suite))
      return;
    bool whole_test = selection_.cases.empty();
    for (const std::string& pattern : selection_.cases) {
      if (auto named = prefixed("--case: ", [&] { return planner.from_id(pattern); })) {
        cases.push_back(std::move(*named));
        unmatched_.erase(pattern);
      } else if (matches_glob(pattern, path_of(test)) || matches_glob(pattern, test.name)) {
        whole_test = true;
        if (has_axes) unmatched_.erase(pattern);
      } else if (may_match_under(pattern, path_of(test))) {
        globs.push_back(&pattern);
      }
    }

    const std::size_t named = cases.size();
    const bool sweeps = has_axes && (whole_test || !globs.empty());
    for (Case& swept : sweeps ? planner.sweep(replacements_) : std::vector<Case>{}) {
      bool wanted = whole_test;
      for (const std::string* glob : globs) {
        if (!matches_glob(*glob, swept.id)) continue;
        wanted = true;
        unmatched_.erase(*glob);
      }
      if (wanted) cases.push_back(std::move(swept));
    }
    if (cases.size() > named) replaced_ = true;

    // The largest group first, and each size in one stretch, through which the other ranks sleep.
    std::ranges::stable_sort(cases, std::greater{}, &Case::ranks);
    std::unordered_set<std::string> seen;
    for (Case& each : cases) {
      if (seen.insert(each.id).second) plan_.push_back(std::move(each));
    }
    if (plan_.size() > most_cases)
      throw UsageError(fmt::format("the plan has more than {} cases", most_cases));
  }

  void exclude(const std::string& glob) {
    const std::size_t removed = std::erase_if(plan_, [&](const Case& each) {
      return normalized(glob) == normalized(each.test->suite) || matches_glob(glob, each.id) ||
             matches_glob(glob, path_of(*each.test)) || matches_glob(glob, each.test->name);
    });
    if (removed == 0)
      throw UsageError(fmt::format("--exclude '{}' matches none of the cases that are left", glob));
    if (plan_.empty()) throw UsageError(fmt::format("--exclude '{}' leaves no case", glob));
  }

  void check_effects() const {
    if (tests_.empty()) throw UsageError("this program has no tests");
    if (!replacements_.empty() && !replaced_) {
      std::string options;
      for (const auto& axis : replacements_) options += " --" + axis.first;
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
  std::set<std::string> unmatched_;
  bool replaced_ = false;
  std::vector<Case> plan_;
};

}  // namespace

std::vector<Case> make_plan(const std::vector<Test>& tests, const Selection& selection, const Scope& scope) {
  return Planner{tests, selection, scope}.plan();
}

}  // namespace dtest
