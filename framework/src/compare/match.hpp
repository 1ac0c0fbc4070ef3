// The two steps of `compare`: pairing the cases of the sides, and judging each pair.
#pragma once

#include "compare/compare.hpp"

namespace dtest {

/// A case with a figure on both sides.
struct TimedPair {
  std::size_t place = 0;       ///< In `Comparison::cases`.
  std::vector<double> before;  ///< OLD's launches.
  const Series* now = nullptr;
};

/// Fills in the cases with their medians, what only one side has, and the hosts that NEW lacks.
std::vector<TimedPair> match_cases(Comparison& comparison, const Side& old_side, const Side& new_side);

/// Fills in the ratios and verdicts.
void judge_cases(Comparison& comparison, const std::vector<TimedPair>& pairs);

}  // namespace dtest
