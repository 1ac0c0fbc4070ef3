#include "plan/test_planner.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/case_key.hpp"
#include "plan/cover.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {

using detail::Axis;
using detail::Product;

std::string why_skipped(const Test& test, int ranks) {
  if (test.skip) return "marked with doctest::skip";
  return ranks < test.min_ranks ? fmt::format("needs at least {} ranks", test.min_ranks) : "";
}

/// The axes of one product.
struct TestPlanner::Grid {
  std::vector<std::vector<Value>> values;
  std::vector<Dimension> dimensions;
  double least_rows = 1;
};

TestPlanner::TestPlanner(const Test& test, const Scope& scope)
    : test_(test),
      scope_(scope),
      path_(path_of(test)),
      products_(test.sweep ? test.sweep(scope) : std::vector<Product>(1)) {
  if (products_.empty()) return;
  for (const Axis& axis : products_.front()) names_.push_back(axis.name);
  check_names();
  own_axes_ = names_.size();
  for (const AxisSpec& spec : built_in_axes()) {
    if (!spec.is_in_every_test() || has_axis(spec.name)) continue;
    const Axis axis{names_.emplace_back(spec.name),
                    [&spec](const Scope& given) { return std::vector{*spec.default_value(given)}; }};
    for (Product& product : products_) product.push_back(axis);
  }
  for (const std::string& name : names_) specs_.push_back(&axis_named(name));
}

bool TestPlanner::has_axis(std::string_view name) const { return std::ranges::count(names_, name) > 0; }

std::vector<Case> TestPlanner::sweep(const Replacements& replacements) const {
  std::vector<Case> cases;
  for (const Product& product : products_) add_product(product, replacements, cases);
  if (cases.empty()) {
    cases.push_back({&test_, path_, {}, scope_.ranks, {}, "its sweep has no point in this job"});
  }
  return cases;
}

double TestPlanner::least_rows(const Replacements& replacements) const {
  double rows = 0;
  for (const Product& product : products_) rows += grid_of(product, replacements).least_rows;
  return rows;
}

std::optional<Case> TestPlanner::from_id(std::string_view id) const {
  const CaseKey key{id};
  if (key.test() != path_ || key.axes().empty() ||
      id.find_first_of("*?", path_.size()) != std::string_view::npos)
    return std::nullopt;
  std::map<std::string_view, std::string_view> given;
  for (const auto& [axis, value] : key.axes()) {
    if (!has_axis(trimmed(axis)) || !given.emplace(trimmed(axis), value).second) return std::nullopt;
  }
  std::vector<Value> point;
  for (const std::string& name : names_) {
    const auto text = given.find(name);
    const auto value = text == given.end() ? default_of(point.size()) : parse(point.size(), text->second);
    if (!value)
      throw UsageError(fmt::format("a whole id of {} has to give {}=; a glob needs a *", path_, name));
    if (!products_.front()[point.size()].can_hold(*value))
      throw UsageError(fmt::format("the type of the axis {} of {} cannot hold {}", name, path_, *value));
    point.push_back(*value);
  }
  if (!fit_into_group(point, [](const std::string&) { return true; }))
    throw UsageError(fmt::format("the root or shift in '{}' is not below its number of ranks", id));
  return make_case(std::move(point));
}

std::vector<Case> TestPlanner::with_choices(const Case& spelt, const Replacements& named) const {
  std::vector<Case> cases{spelt};
  for (const std::string& axis : names_) {
    if (axis_named(axis).role != AxisSpec::Role::path || !named.contains(axis) ||
        spelt.point[place_of(axis)] != 0)
      continue;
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

std::vector<Case> TestPlanner::forced(const std::vector<Case>& cases, const Replacements& named) const {
  std::vector<Case> copies;
  if (test_.one_algorithm || cases.empty()) return copies;
  const int largest = std::ranges::max(cases, {}, &Case::ranks).ranks;
  for (const auto& [algorithm, protocol, collectives, blocking] : scope_.choices) {
    const auto has_it = [wanted = blocking](const std::string& mode) {
      return wanted.value_or(is_blocking(mode)) == is_blocking(mode);
    };
    const auto usual_mode =
        static_cast<std::size_t>(std::ranges::find_if(scope_.modes, has_it) - scope_.modes.begin());
    if (test_.only_call && std::ranges::count(collectives, *test_.only_call) == 0) continue;
    for (const Case& each : cases) {
      // A library picks the kernels for windows by other rules.
      if (!each.skip_reason.empty() || each.ranks == 1 || each.memory == MemoryKind::window ||
          each.variant.algorithm != 0 || (each.ranks < largest && !named.contains("ranks")) ||
          (each.variant.mode != usual_mode && !named.contains("mode")) ||
          !has_it(scope_.modes.at(each.variant.mode)) ||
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

std::size_t TestPlanner::place_of(std::string_view axis) const {
  return static_cast<std::size_t>(std::ranges::find(names_, axis) - names_.begin());
}

std::optional<Value> TestPlanner::default_of(std::size_t axis) const {
  return products_.front()[axis].usually_zero ? 0 : specs_[axis]->default_value(scope_);
}

Value TestPlanner::parse(std::size_t axis, std::string_view text) const {
  if (!has_names(axis)) return specs_[axis]->parse(text, scope_);
  if (named_[axis].contains(detail::own_value(text))) return detail::own_value(text);
  std::set<std::string> choices;
  for (const auto& entry : named_[axis]) choices.insert(entry.second.name);
  throw UsageError(fmt::format("{} has no {} '{}'. The choices are {}.", path_, names_[axis], text,
                               fmt::join(choices, ", ")));
}

void TestPlanner::check_names() const {
  for (const Product& product : products_) {
    for (const Axis& axis : product) {
      const AxisSpec& spec = axis_named(axis.name);
      if (!axis.is_own || (axis.named ? spec.name.empty() : spec.is_plain_number())) continue;
      throw UsageError(
          fmt::format("{0} has an axis(\"{1}\", ...), and {1} is the name of a built-in axis; "
                      "give yours another, such as my_{1}",
                      path_, axis.name));
    }
  }
  const bool plain = std::ranges::all_of(names_, [&](const std::string& name) {
    return !name.empty() && std::ranges::count(names_, name) == 1 && name == printable_line(name) &&
           name.find_first_of(",=/*? ") == std::string::npos;
  });
  const bool alike = std::ranges::all_of(products_, [&](const Product& product) {
    const auto is_alike = [](const Axis& a, const Axis& b) {
      return a.name == b.name && !a.named == !b.named;
    };
    return std::ranges::equal(product, products_.front(), is_alike);
  });
  if (plain && alike) return;
  throw UsageError(
      fmt::format("the axes of {} need names that are single, different words, and the same in each "
                  "term of a sum; they are {}",
                  path_, fmt::join(names_, ", ")));
}

void TestPlanner::check_values(const std::string& name, const std::vector<Value>& values) const {
  const AxisSpec& spec = axis_named(name);
  const bool is_size = spec.role == AxisSpec::Role::group_size;
  const auto least = is_size ? 1 : 0;
  const auto most = is_size ? scope_.ranks : spec.names != nullptr ? std::ssize(scope_.*spec.names) - 1 : -1;
  for (const Value value : values) {
    if (most < 0 || (value >= least && value <= most)) continue;
    throw UsageError(fmt::format("the axis {} of {} has the value {}, and this job allows {} to {}{}", name,
                                 path_, value, least, most,
                                 is_size ? "; group_sizes() leaves out what does not fit" : ""));
  }
}

TestPlanner::Grid TestPlanner::grid_of(const Product& product, const Replacements& replacements) const {
  Grid grid;
  auto& [values, dimensions, combinations] = grid;
  for (const Axis& axis : product) {
    std::vector<Value>& own = values.emplace_back(axis.values(scope_));
    if (!replacements.contains(axis.name)) check_values(axis.name, own);
    if (axis.name == "ranks" && scope_.ranks >= test_.min_ranks) {
      std::erase_if(own, [&](Value size) { return size < test_.min_ranks; });
    }
    const auto replaced = replacements.find(axis.name);
    if (replaced != replacements.end()) {
      // Another test may have an axis of this name with other values.
      const std::size_t place = values.size() - 1;
      own = replaced->second;
      std::erase_if(own, [&](Value value) {
        return has_names(place) ? !named_[place].contains(value)
                                : value >= first_name || !axis.can_hold(value);
      });
    }
    // Values that the user names are all combined with each other.
    dimensions.push_back({own.size(), axis.spread && replaced == replacements.end()});
    if (!dimensions.back().spread) combinations *= static_cast<double>(own.size());
  }
  return grid;
}

void TestPlanner::add_product(const Product& product, const Replacements& replacements,
                              std::vector<Case>& cases) const {
  auto [values, dimensions, combinations] = grid_of(product, replacements);
  if (combinations + static_cast<double>(cases.size()) > most_cases) {
    throw UsageError(fmt::format("{} would have more than {} cases", path_, most_cases));
  }
  // One kind of memory, added to a sweep, leaves its other values as they are.
  const auto memory = std::ranges::find(product, "memory", &Axis::name) - product.begin();
  const bool has_one_memory = memory < std::ssize(product) && std::next(values.begin(), memory)->size() == 1;
  if (has_one_memory) dimensions.erase(dimensions.begin() + memory);
  for (auto& row : cover(dimensions)) {
    if (has_one_memory) row.insert(row.begin() + memory, 0);
    std::vector<Value> point(row.size());
    for (std::size_t axis = 0; axis < row.size(); ++axis) point[axis] = values[axis][row[axis]];
    for (std::size_t axis = 0; axis < row.size(); ++axis) {
      if (product[axis].convert && !replacements.contains(names_[axis]))
        point[axis] = product[axis].convert(point[axis], point.data());
    }
    if (fit_into_group(point, [&](const std::string& name) { return replacements.contains(name); }) &&
        (!test_.admits || test_.admits(point.data())))
      cases.push_back(make_case(std::move(point)));
  }
}

template <class IsNamed>
bool TestPlanner::fit_into_group(std::vector<Value>& point, IsNamed is_named) const {
  const Value ranks =
      std::max(point[place_of("ranks")], has_axis(clique_axis) ? point[place_of(clique_axis)] : 0);
  for (std::size_t axis = 0; axis < names_.size(); ++axis) {
    if (specs_[axis]->role != AxisSpec::Role::member) continue;
    if ((point[axis] < 0 || point[axis] >= ranks) && is_named(names_[axis])) return false;
    point[axis] %= ranks;
  }
  return true;
}

std::vector<Value> TestPlanner::point_in_group(std::vector<Value> point, int ranks) const {
  point[place_of("ranks")] = ranks;
  static_cast<void>(fit_into_group(point, [](const std::string&) { return false; }));
  return point;
}

Case TestPlanner::make_case(std::vector<Value> point) const {
  Case made{&test_, "", std::move(point)};
  CaseKey::Builder id{path_};
  for (std::size_t axis = 0; axis < names_.size(); ++axis) {
    const AxisSpec& spec = *specs_[axis];
    const Value value = made.point[axis];
    const bool is_size = spec.role == AxisSpec::Role::group_size;
    if (is_size) made.ranks = static_cast<int>(value);
    if (spec.name == "memory") made.memory = detail::from_value<MemoryKind>(value);
    if (spec.chooses != nullptr) made.variant.*spec.chooses = static_cast<std::size_t>(value);
    // A swept group size is always named, so that the id means the same in a larger job.
    if (value != default_of(axis) || (is_size && axis < own_axes_))
      id.add(names_[axis], has_names(axis) ? named_[axis].at(value).name : spec.show(value, scope_));
  }
  made.id = std::move(id.text);
  made.skip_reason = why_skipped(test_, made.ranks);
  return made;
}

}  // namespace dtest
