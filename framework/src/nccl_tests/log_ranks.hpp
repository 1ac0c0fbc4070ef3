// The size of the job behind a table. Its '#  Rank' lines do not settle that, as people keep excerpts.
#pragma once

#include "nccl_tests/log_tables.hpp"

namespace dtest {

/// From `least` to `most` ranks. By default it allows any number.
struct RankRange {
  std::uint64_t least = 1;
  std::uint64_t most = UINT64_MAX;

  [[nodiscard]] bool holds(std::uint64_t ranks) const { return least <= ranks && ranks <= most; }
};

/// The job sizes n for which busbw / algbw is 2(n-1)/n in each row of an all-reduce, as far as the printed
/// digits tell. Rows that contradict each other allow any number.
RankRange ranks_by_bandwidths(const LogTable& table);

/// The size within `range` that the table's rank lines or else `hint` give; otherwise the roundest number in
/// a narrow range, such as 256 for 253 to 258. 0 if the size stays unknown.
std::uint64_t job_size(const LogTable& table, RankRange range, std::uint64_t hint);

}  // namespace dtest
