#pragma once

#include <fmt/format.h>

#include "compare/compare.hpp"
#include "support.hpp"

namespace dtest::testing {

using Sample = std::vector<double>;

inline auto about(double value, double tolerance = 1e-9) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

inline Sample steps(std::size_t size, double first, double step = 0.01) {
  Sample sample(size);
  for (std::size_t i = 0; i < size; ++i) sample[i] = first + step * static_cast<double>(i);
  return sample;
}

inline Side side_with(const std::vector<Sample>& cases) {
  Side side{"side"};
  for (const Sample& launches : cases)
    side.series(fmt::format("s/bench/count={}", side.cases.size())).launches = launches;
  return side;
}

/// "id time time; id time", and any problems.
inline std::string contents(const Side& side) {
  std::string text;
  for (const Series& series : side.cases) {
    text += (text.empty() ? "" : "; ") + series.id;
    for (const double time : series.launches) text += fmt::format(" {}", time);
    if (series.failure) text += " failed";
  }
  for (const std::string& problem : side.problems) text += "; " + problem;
  return text;
}

}  // namespace dtest::testing
