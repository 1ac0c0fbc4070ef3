#include "nccl_tests/log_ranks.hpp"

#include <algorithm>
#include <cmath>

#include "nccl_tests/limits.hpp"

namespace dtest {
namespace {

/// nccl-tests gives up decimals to fit a bandwidth into six characters.
double rounding_error(double bandwidth) {
  return bandwidth < 1000 ? 0.00501 : bandwidth < 10000 ? 0.0501 : 0.501;
}

}  // namespace

RankRange ranks_by_bandwidths(const LogTable& table) {
  double least_factor = 0;
  double most_factor = 2;
  for (const LogRow& row : table.rows) {
    for (const LogFigures& half : row.halves) {
      if (!half.algbw || !half.busbw || *half.algbw < 0.01) continue;
      const double alg_error = rounding_error(*half.algbw);
      const double bus_error = rounding_error(*half.busbw);
      least_factor = std::max(least_factor, (*half.busbw - bus_error) / (*half.algbw + alg_error));
      most_factor = std::min(most_factor, (*half.busbw + bus_error) / (*half.algbw - alg_error));
    }
  }
  if (least_factor >= most_factor) return {};
  const auto ranks_at = [](double factor) {
    return 2 / std::max(2 - factor, 2 / static_cast<double>(side_limits::ranks.most));
  };
  const RankRange range{static_cast<std::uint64_t>(std::ceil(ranks_at(least_factor))),
                        static_cast<std::uint64_t>(ranks_at(most_factor))};
  return range.least <= range.most ? range : RankRange{};
}

std::uint64_t job_size(const LogTable& table, RankRange range, std::uint64_t hint) {
  const std::uint64_t listed = table.least_ranks;
  // Lines for all ranks from 0 on are the whole job, unless the figures show a larger one.
  if (listed >= range.least && (!table.has_gaps || listed > range.most)) return listed;
  range.least = std::max(range.least, listed);
  if (range.holds(hint)) return hint;
  if (range.holds(listed)) return listed;
  if (range.most - range.least > range.least / 8) return 0;
  std::uint64_t roundest = range.most;
  while ((roundest & (roundest - 1)) >= range.least) roundest &= roundest - 1;
  return roundest;
}

}  // namespace dtest
