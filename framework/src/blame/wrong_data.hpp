// From the ranks' clues about one trial to what happened, and who did it. Pure. docs/internals/methods.md
// lists the rules.
#pragma once

#include <set>

#include "core/result.hpp"

namespace dtest {

/// A wrong output, as one rank saw it.
struct WrongOutputSeen {
  int rank;
  const Finding* finding;
};

/// One failure for the earliest trial among `sightings`, which ascend by rank.
Failure judge_wrong_output(std::vector<WrongOutputSeen> sightings, const std::vector<RankInfo>& ranks);

/// One receiver that misses a contribution may be at fault itself. Two, in different cases, convict its
/// sender.
class Precedents {
 public:
  void weigh(Failure& failure);

 private:
  std::map<int, std::set<int>> witnesses_;
};

}  // namespace dtest
