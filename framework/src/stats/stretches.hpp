// Evidence of a slowdown from neighbouring cases, which needs no repeated launches. Noise moves each case by
// itself, so the ratios of neighbours differ. A real slowdown moves neighbours together.
#pragma once

#include <cstddef>
#include <vector>

namespace dtest::stats {

/// Consecutive cases, from `first` up to but not including `last`.
struct Stretch {
  std::size_t first = 0;
  std::size_t last = 0;
  double ratio = 1;  ///< The median of the ratios in the stretch.
  /// log(ratio) * sqrt(size) / noise. The noise is the 90th percentile of the steps in log(ratio) between any
  /// two neighbours, without the two steps at the ends of this stretch. Infinite without noise.
  double score = 0;

  [[nodiscard]] std::size_t size() const { return last - first; }
};

/// The longest stretches whose cases are all `marked`. `ratios` are positive, one for each case.
std::vector<Stretch> stretches(const std::vector<double>& ratios, const std::vector<bool>& marked);

}  // namespace dtest::stats
