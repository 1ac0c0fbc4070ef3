// The Mann-Whitney test of two independent samples, and the ratio that goes with it. No sample may be empty.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "stats/quantile.hpp"

namespace dtest::stats {

/// One-sided p-values: for the second sample being the greater, and for its being the less.
struct Tails {
  double greater = 1;
  double less = 1;
};

struct Ratio {
  double estimate = 1;               ///< Hodges and Lehmann's: the median over all pairs.
  std::optional<Interval> interval;  ///< At 95% or more. None for samples too small to give one.
};

/// One object serves many tests, as it keeps the distributions that it has worked out.
class MannWhitney {
 public:
  /// Up to this product of the sizes p is exact, also with ties. Beyond it, it is the normal approximation.
  static constexpr std::size_t most_exact_pairs = 900;

  Tails test(const std::vector<double>& first, const std::vector<double>& second);

  /// Of `second` to `first`, whose values are positive.
  Ratio ratio(const std::vector<double>& first, const std::vector<double>& second);

  /// What `test` gives for samples that do not overlap at all.
  double least_p(std::size_t first, std::size_t second);

  /// The least size of two equal samples at which `least_p` is at most `level`.
  std::size_t size_to_reach(double level);

 private:
  /// The chance of each value of 2U, without ties.
  const std::vector<double>& untied(std::size_t first, std::size_t second);

  std::map<std::pair<std::size_t, std::size_t>, std::vector<double>> untied_;
};

}  // namespace dtest::stats
