// Who is to blame for a hang or a fault. Pure. docs/internals/methods.md lists the rules.
#pragma once

#include <functional>
#include <map>

#include "blame/rank_state.hpp"

namespace dtest {

/// What the coordinator knows about the ranks of a stage.
struct Evidence {
  std::vector<int> members;
  std::vector<RankState> states;  ///< Of the members that answered, ascending.
  std::vector<int> silent;        ///< Members whose watchdog did not answer.
  std::vector<int> unlinked;      ///< Members that cannot be asked.
  std::map<int, Fault> faults;    ///< Each rank's first, members or not.
  std::map<int, bool> outsiders;  ///< Whether each linked rank that sits this stage out answered.
};

/// Turns a stack into lines of text.
using Symbolize = std::function<std::string(const std::vector<Frame>&)>;

Failure judge_hang(const Evidence& evidence, double limit, const std::vector<RankInfo>& ranks,
                   const Symbolize& symbolize);

/// Judges the faults of one `cause`. Those of other causes came later, and are taken as its fallout.
Failure judge_fault(const Evidence& evidence, Fault::Cause cause, const std::vector<RankInfo>& ranks,
                    const Symbolize& symbolize);

}  // namespace dtest
