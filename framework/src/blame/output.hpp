#pragma once

#include "blame/rank_state.hpp"

namespace dtest {

/// Adds what the ranks printed to the last of a case's `failures` that counts, folded by rank. Pure.
void attach_output(std::vector<Failure>& failures, const std::vector<RankState>& states,
                   const std::vector<RankInfo>& ranks);

}  // namespace dtest
