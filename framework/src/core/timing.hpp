// What a benchmark measured in one case. Times are microseconds for one call.
#pragma once

#include <cstdint>
#include <vector>

namespace dtest {

struct Timing {
  std::uint64_t bytes = 0;  ///< Of the larger buffer, as in nccl-tests.
  double bus_factor = 1;    ///< Bus bandwidth over algorithm bandwidth.
  std::uint64_t calls = 1;  ///< In each trial.
  bool checked = true;
  bool covered = true;      ///< Whether a correctness suite has such a case.
  std::uint64_t wrong = 0;  ///< Elements, on all ranks.
  /// For each launch, each trial's time. Empty for a case that failed.
  std::vector<std::vector<double>> launches;
  // The least and the greatest of the ranks' own medians.
  double fastest_rank_us = 0;
  double slowest_rank_us = 0;
  int slowest_rank = 0;
};

}  // namespace dtest
