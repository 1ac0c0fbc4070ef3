#include "stats/quantile.hpp"

#include <algorithm>
#include <cmath>

#include <boost/math/distributions/binomial.hpp>

namespace dtest::stats {

double quantile(std::vector<double> sample, double fraction) {
  std::ranges::sort(sample);
  const double place = fraction * static_cast<double>(sample.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sample.at(below), sample[std::min(below + 1, sample.size() - 1)],
                   place - std::floor(place));
}

Interval median_interval(std::vector<double> sample) {
  std::ranges::sort(sample);
  // The number of values below the true median is binomial. The quantile is rounded down.
  const boost::math::binomial below{static_cast<double>(sample.size()), 0.5};
  const auto left_out = static_cast<std::size_t>(boost::math::quantile(below, 0.025));
  return {sample.at(left_out), sample[sample.size() - 1 - left_out]};
}

}  // namespace dtest::stats
