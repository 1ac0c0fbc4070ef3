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

bool names_all(const Selection& selection) {
  const auto named = selection.axes.find("algo");
  if (named == selection.axes.end() || std::ranges::count(named->second, "all", normalized) == 0)
    return false;
  if (named->second.size() > 1) throw UsageError("--algo: all cannot stand beside other algorithms");
  return true;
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

  /// A case from `from_id` with each of the named algorithms and protocols, unless its id has one already.
  [[nodiscard]] std::vector<Case> with_choices(const Case& spelt, const Replacements& named) const {
    std::vector<Case> cases{spelt};
    for (const char* axis : {"algo", "proto"}) {
      if (!named.contains(axis) || spelt.point[place_of(axis)] != 0) continue;
      for (const Case& each : std::exchange(cases, {})) {
        std::vector<Value> point = each.point;
        for (const Value value : named.at(axis)) {
          point[place_of(axis)] = value;
          cases.push_back(make_case(point));
        }
      }
    }
    return cases;
  }

  /// The cases again with each algorithm and protocol that the test can use. A communicator is costly, so
  /// that is only for its largest group and first mode, unless the user has named others.
  [[nodiscard]] std::vector<Case> forced(const std::vector<Case>& cases, const Replacements& named) const {
    std::vector<Case> copies;
    if (test_.one_algorithm || cases.empty()) return copies;
    const int largest = std::ranges::max(cases, {}, &Case::ranks).ranks;
    for (const auto& [algorithm, protocol, collectives] : scope_.choices) {
      if (test_.only_call && std::ranges::count(collectives, *test_.only_call) == 0) continue;
      for (const Case& each : cases) {
        if (!each.skip_reason.empty() || each.ranks == 1 || each.variant.algorithm != 0 ||
            (each.ranks < largest && !named.contains("ranks")) ||
            (each.variant.mode != 0 && !named.contains("mode")) ||
            (each.variant.protocol != 0 && each.variant.protocol != protocol))
          continue;
        std::vector<Value> point = each.point;
        point[place_of("algo")] = static_cast<Value>(algorithm);
        point[place_of("proto")] = static_cast<Value>(protocol);
        copies.push_back(make_case(std::move(point)));
        copies.back().if_offered = true;
      }
    }
    return copies;
  }

 private:
  [[nodiscard]] std::size_t place_of(std::string_view axis) const {
    return static_cast<std::size_t>(std::ranges::find(names_, axis) - names_.begin());
  }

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
      for (std::size_t axis = 0; axis < row.size(); ++axis) {
        if (product[axis].convert && !replacements.contains(names_[axis]))
          point[axis] = product[axis].convert(point[axis], point.data());
      }
      if (fit_into_group(point, [&](const std::string& name) { return replacements.contains(name); }))
        cases.push_back(make_case(std::move(point)));
    }
  }

  /// Wraps a root or shift around a smaller group. False if it is too large and the user has named it.
  template <class IsNamed>
  [[nodiscard]] bool fit_into_group(std::vector<Value>& point, IsNamed is_named) const {
    const Value ranks = point[place_of("ranks")];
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
      if (axis == "algo" && every_algorithm_) continue;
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

  /// A whole id fixes every axis but the two that a user adds to a rerun line to try other paths.
  void add_named(const TestPlanner& planner, const Case& named, std::vector<Case>& cases) {
    const std::vector<Case> chosen = planner.with_choices(named, replacements_);
    const auto is_choice = [](const auto& axis) { return axis.first == "algo" || axis.first == "proto"; };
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
      return pattern.starts_with(test.suite + "/") || (pattern == test.name && !is_suite(pattern));
    };
    if (test.opt_in && selection_.suites.empty() && std::ranges::none_of(selection_.cases, names_suite))
      return;
    const auto names_test = [&](const std::string& pattern) {
      return pattern == test.name || pattern == path_of(test) || pattern.starts_with(path_of(test) + "/");
    };
    if (test.from_level > scope_.level && std::ranges::none_of(selection_.cases, names_test)) return;
    bool whole_test = selection_.cases.empty();
    for (const std::string& pattern : selection_.cases) {
      if (auto named = prefixed("--case: ", [&] { return planner.from_id(pattern); })) {
        add_named(planner, *named, cases);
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
    std::vector<Case> all = sweeps ? planner.sweep(replacements_) : std::vector<Case>{};
    if (every_algorithm_) std::ranges::move(planner.forced(all, replacements_), std::back_inserter(all));
    for (Case& swept : all) {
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
