// The search for faults that no pair's messages show: of reductions, or of three ranks and more. Pure.
#pragma once

#include <map>

#include "commands/locate/probe.hpp"

namespace dtest::locate {

/// What collectives did on each group that has been tried; empty if they were right.
using GroupResults = std::map<std::vector<int>, std::optional<Symptom>>;

struct GroupSearch {
  std::vector<Fault> faults;
  std::vector<int> next;  ///< The group to try. Empty when the search is over.
};

/// Narrows a failure of `ranks`, which are ascending, down to the ranks that it needs.
GroupSearch search_groups(const std::vector<int>& ranks, const GroupResults& results);

}  // namespace dtest::locate
