// From the ranks' clues about one trial to what happened, and whom to suspect. Pure.
// docs/internals/methods.md lists the rules.
#pragma once

#include "core/result.hpp"

namespace dtest {

/// A wrong output, as one rank saw it.
struct WrongOutputSeen {
  int rank;
  const Finding* finding;
};

/// One failure for the earliest trial among `sightings`, which ascend by rank. It has no culprits: rings and
/// trees pass data through third ranks, so data alone cannot tell a bad sender from a bad relay.
Failure judge_wrong_output(std::vector<WrongOutputSeen> sightings, const std::vector<RankInfo>& ranks);

}  // namespace dtest
