// Bounds what rank 0 has to read and hold when all ranks of a large job have much to say. Pure.
#pragma once

#include "blame/rank_state.hpp"

namespace dtest {

/// Cuts the longest texts of `state` until it fits its share among `ranks` ranks. Every site keeps its first
/// finding and that one's clue, as a missing site would change who is blamed.
RankState abridged(RankState state, std::size_t ranks);

Fault abridged(Fault fault, std::size_t ranks);

}  // namespace dtest
