// Summaries of a sample that assume nothing about its distribution. No sample may be empty.
#pragma once

#include <vector>

namespace dtest::stats {

struct Interval {
  double low = 0;
  double high = 0;
};

/// Interpolates between the two nearest values.
double quantile(std::vector<double> sample, double fraction);

inline double median(const std::vector<double>& sample) { return quantile(sample, 0.5); }

/// The fewest values whose range holds the true median with 95% confidence.
inline constexpr std::size_t fewest_for_interval = 6;

/// Holds the true median with at least 95% confidence. With too few values for that, it is their range.
Interval median_interval(std::vector<double> sample);

}  // namespace dtest::stats
