// The outcome of a case that every rank came back from. Pure.
#pragma once

#include "blame/rank_state.hpp"

namespace dtest {

/// `states` has one entry for each rank of the group, ascending. `ranks` describes the whole job.
Outcome judge_case(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks);

/// One failure for each site at which any of `states` found something.
std::vector<Failure> fold_findings(const std::vector<RankState>& states, std::size_t group_size,
                                   const std::vector<RankInfo>& ranks);

/// Gives `failure` the location of its first culprit's latest call, or else of any rank's.
Failure at_latest_call(Failure failure, const std::vector<RankState>& states);

/// ", in subcase a > b", or nothing.
std::string mention_subcases(const RankState& state);

}  // namespace dtest
