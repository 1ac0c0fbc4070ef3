// Narrows a failure of a group down to the ranks that it needs. Pure. Experiments and `locate` both use it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace dtest {

struct Bisection {
  enum class Basis : std::uint8_t {
    replaced,     ///< One rank: a group fails with it, and passes with another in its place.
    together,     ///< A group fails when these ranks all take part.
    inseparable,  ///< No rank is left that could take the place of one of these.
    unnarrowed,   ///< No few ranks account for the failure.
  };
  struct Part {
    Basis basis;
    std::vector<int> ranks;
    std::vector<int> seen_in;  ///< A group that failed.
  };

  std::vector<Part> parts;
  std::vector<int> next;  ///< The group to try. Empty when the search is over.
};

/// `results` says whether each group that has been tried failed. All lists of ranks are ascending.
Bisection bisect(const std::vector<int>& ranks, const std::map<std::vector<int>, bool>& results);

}  // namespace dtest
