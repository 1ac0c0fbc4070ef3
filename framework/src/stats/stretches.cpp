#include "stats/stretches.hpp"

#include <algorithm>
#include <cmath>

#include "stats/quantile.hpp"

namespace dtest::stats {
namespace {

constexpr double noise_quantile = 0.9;

/// The quantile of `sorted` without the values `left_out`. It copies nothing, as there may be many stretches.
double noise_without(const std::vector<double>& sorted, std::vector<double> left_out) {
  if (sorted.size() == left_out.size()) return 0;
  std::ranges::sort(left_out);
  const auto nth = [&](std::size_t index) {
    for (const double value : left_out) index += sorted[index] >= value ? 1U : 0U;
    return sorted[index];
  };
  const double place = noise_quantile * static_cast<double>(sorted.size() - left_out.size() - 1);
  return std::lerp(nth(static_cast<std::size_t>(place)), nth(static_cast<std::size_t>(std::ceil(place))),
                   place - std::floor(place));
}

}  // namespace

std::vector<Stretch> stretches(const std::vector<double>& ratios, const std::vector<bool>& marked) {
  const auto step_to = [&](std::size_t index) {
    return std::abs(std::log(ratios[index] / ratios[index - 1]));
  };
  std::vector<double> steps;
  for (std::size_t index = 1; index < ratios.size(); ++index) steps.push_back(step_to(index));
  std::ranges::sort(steps);

  std::vector<Stretch> found;
  for (std::size_t first = 0, last = 0; first < ratios.size(); first = ++last) {
    std::vector<double> within;
    for (; last < ratios.size() && marked[last]; ++last) within.push_back(ratios[last]);
    if (within.empty()) continue;
    std::vector<double> ends;
    if (first > 0) ends.push_back(step_to(first));
    if (last < ratios.size()) ends.push_back(step_to(last));
    const double ratio = median(within);
    const double signal = std::log(ratio) * std::sqrt(static_cast<double>(within.size()));
    const double noise = noise_without(steps, ends);
    found.push_back({first, last, ratio, noise > 0 ? signal / noise : HUGE_VAL});
  }
  return found;
}

}  // namespace dtest::stats
