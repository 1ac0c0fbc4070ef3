#include "stats/holm.hpp"

#include <algorithm>
#include <numeric>

namespace dtest::stats {

std::vector<double> holm(const std::vector<double>& p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t index) { return p_values[index]; });
  std::vector<double> adjusted(p_values.size());
  std::size_t left = p_values.size();
  double so_far = 0;
  for (const std::size_t index : order) {
    so_far = std::max(so_far, p_values[index] * static_cast<double>(left--));
    adjusted[index] = std::min(so_far, 1.0);
  }
  return adjusted;
}

}  // namespace dtest::stats
