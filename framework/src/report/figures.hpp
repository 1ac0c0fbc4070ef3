// The figures that reports give for a benchmark, all derived from its samples.
#pragma once

#include <optional>

#include "core/timing.hpp"
#include "report/run.hpp"
#include "stats/quantile.hpp"

namespace dtest {

struct Figures {
  double median_us = 0;                        ///< Of the trials, or with several launches of their medians.
  double p99_us = 0;                           ///< Of all trials.
  std::optional<stats::Interval> interval_us;  ///< Of the median, at 95%. None for too small a sample.
  double algbw = 0;                            ///< GB/s, as is `busbw`.
  double busbw = 0;
  double rank_spread = 0;  ///< By how much the slowest rank is slower than the fastest: 0.1 for 10%.
};

/// The median of each launch that has samples.
std::vector<double> launch_medians(const Timing& timing);

/// None for a case that was not timed, or failed.
std::optional<Figures> figures_of(const Outcome& outcome);

/// Under --scaling, the efficiency of each case by its index. It is 1 for the smallest group that
/// communicates, and a lone rank has none.
std::map<std::size_t, double> efficiencies(const Run& run);

}  // namespace dtest
