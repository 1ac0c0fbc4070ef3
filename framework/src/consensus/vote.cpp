#include "consensus/vote.hpp"

#include <algorithm>

namespace dtest {
namespace {

struct Branch {
  int parent;
  Group children;
};

Branch branch_of(Group group, int rank) {
  constexpr std::size_t fan_out = 8;
  const auto self = static_cast<std::size_t>(std::ranges::lower_bound(group, rank) - group.begin());
  const std::size_t first = std::min(self * fan_out + 1, group.size());
  return {self == 0 ? 0 : group[(self - 1) / fan_out],
          group.subspan(first, std::min(fan_out, group.size() - first))};
}

}  // namespace

Ballot Transport::tally(Group group, Ballot ballot) const {
  const Branch branch = branch_of(group, rank());
  for (const int child : branch.children) ballot.merge(receive(child));
  if (rank() != 0) send(branch.parent, ballot);
  return ballot;
}

Ballot Transport::announce(Group group, Ballot ballot) const {
  const Branch branch = branch_of(group, rank());
  if (rank() != 0) ballot = receive(branch.parent);
  for (const int child : branch.children) send(child, ballot);
  return ballot;
}

}  // namespace dtest
