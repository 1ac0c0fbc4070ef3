// What all reports say of a run as a whole, so that they say it alike.
#pragma once

#include "report/run.hpp"

namespace dtest {

/// "PASSED", "CUT SHORT" and so on, for a command that exits with `code`.
const char* verdict_word(const Run& run, int code);

/// The run's notice, and what only its results show: that memory cut it short.
std::string notice_of(const Run& run);

/// The ranks that are not idle.
std::size_t count_active(const std::vector<RankInfo>& ranks);

/// "6 ranks (and 2 idle) on 2 hosts"
std::string describe_job(const std::vector<RankInfo>& ranks);

constexpr bool ends_run(Kind kind) { return kind == Kind::hang || kind == Kind::crash || kind == Kind::lost; }

/// What sets the second job's hardware apart from the first's; empty if each rank has the same GPU, or
/// without GPUs the same host.
std::string other_hardware(const std::vector<RankInfo>& then, const std::vector<RankInfo>& now);

}  // namespace dtest
