// What the benchmarks of this folder share.
#pragma once

#include <ctime>
#include <string>

#include <fmt/format.h>

namespace dtest::speed {

/// The processor time of this thread, which other work on the machine disturbs less than the wall clock's.
inline double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

/// `target` is for the ratio, as ">=0.7" or "<=1".
inline void print_figure(const std::string& name, double value, double baseline, const char* target = "-") {
  fmt::print("{}\t{:.4g}\t{:.4g}\t{:.2f}\t{}\n", name, value, baseline, value / baseline, target);
  std::fflush(stdout);
}

}  // namespace dtest::speed
