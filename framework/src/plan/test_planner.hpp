// The cases of one test.
#pragma once

#include <map>
#include <optional>

#include "plan/plan.hpp"

namespace dtest {

/// The values that options give to axes, by the axis's name.
using Replacements = std::map<std::string, std::vector<Value>>;

/// Why the test cannot run on a group of this size; empty if it can.
std::string why_skipped(const Test& test, int ranks);

/// Methods throw UsageError.
class TestPlanner {
 public:
  TestPlanner(const Test& test, const Scope& scope);

  [[nodiscard]] bool has_axis(std::string_view name) const;
  /// The axis's index in a case's point.
  [[nodiscard]] std::size_t place_of(std::string_view axis) const;

  [[nodiscard]] std::vector<Case> sweep(const Replacements& replacements) const;
  [[nodiscard]] double least_rows(const Replacements& replacements) const;

  /// The case that `id` spells out, whether or not the sweep has that point.
  [[nodiscard]] std::optional<Case> from_id(std::string_view id) const;
  /// A case from `from_id` with each of the named algorithms and protocols, unless its id has one already.
  [[nodiscard]] std::vector<Case> with_choices(const Case& spelt, const Replacements& named) const;

  /// The cases again with each algorithm and protocol that the test can use. A communicator is costly, so
  /// that is only for its largest group and first mode, unless the user has named others.
  [[nodiscard]] std::vector<Case> forced(const std::vector<Case>& cases, const Replacements& named) const;

  /// Whether the test has an axis of group sizes, and so can run on any ranks.
  [[nodiscard]] bool sweeps_group_sizes() const { return place_of("ranks") < own_axes_; }
  /// The point of a case in a group of another size.
  [[nodiscard]] std::vector<Value> point_in_group(std::vector<Value> point, int ranks) const;

 private:
  struct Grid;

  [[nodiscard]] std::optional<Value> default_of(std::size_t axis) const;
  [[nodiscard]] bool has_names(std::size_t axis) const {
    return axis < named_.size() && !named_[axis].empty();
  }
  [[nodiscard]] Value parse(std::size_t axis, std::string_view text) const;
  void check_names() const;
  /// A test may give one of the runner's axes as plain numbers.
  void check_values(const std::string& name, const std::vector<Value>& values) const;
  [[nodiscard]] Grid grid_of(const detail::Product& product, const Replacements& replacements) const;
  void add_product(const detail::Product& product, const Replacements& replacements,
                   std::vector<Case>& cases) const;
  /// Wraps a root or shift around a smaller group. False if it is too large and the user has named it.
  template <class IsNamed>
  [[nodiscard]] bool fit_into_group(std::vector<Value>& point, IsNamed is_named) const;
  [[nodiscard]] Case make_case(std::vector<Value> point) const;

  const Test& test_;
  const Scope& scope_;
  std::string path_;
  std::vector<detail::Product> products_;
  std::vector<detail::NamedValues> named_ = detail::named_values(products_);
  std::vector<std::string> names_;
  std::vector<const AxisSpec*> specs_;  ///< One for each name.
  std::size_t own_axes_ = 0;
};

}  // namespace dtest
