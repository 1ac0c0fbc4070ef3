#include "platform/binding.hpp"

#include <map>
#include <set>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// Bipartite matching by augmenting paths: lists may overlap in any way, and a greedy choice could take
/// the only GPU that a later rank sees.
class Matching {
 public:
  explicit Matching(const std::vector<DeviceView>& ranks)
      : ranks_(ranks), ordinals_(ranks.size(), Binding::idle) {
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      tried_.clear();
      place(rank);
    }
  }

  [[nodiscard]] const std::vector<int>& ordinals() const { return ordinals_; }

 private:
  bool place(std::size_t rank) {
    const std::vector<std::string>& uuids = ranks_[rank].uuids;
    for (const bool may_displace : {false, true}) {
      for (std::size_t step = 0; step < uuids.size(); ++step) {
        const std::size_t ordinal = (static_cast<std::size_t>(ranks_[rank].local_rank) + step) % uuids.size();
        const auto owner = owners_.find(uuids[ordinal]);
        if (owner == owners_.end() ||
            (may_displace && tried_.insert(uuids[ordinal]).second && place(owner->second))) {
          owners_[uuids[ordinal]] = rank;
          ordinals_[rank] = static_cast<int>(ordinal);
          return true;
        }
      }
    }
    return false;
  }

  const std::vector<DeviceView>& ranks_;
  std::vector<int> ordinals_;
  std::map<std::string, std::size_t> owners_;
  std::set<std::string> tried_;
};

[[noreturn]] void refuse(const std::vector<DeviceView>& ranks, const std::vector<int>& left) {
  const std::string& host = ranks[static_cast<std::size_t>(left.front())].host;
  std::size_t neighbours = 0;
  std::set<std::string> uuids;
  for (const DeviceView& rank : ranks) {
    if (rank.host != host) continue;
    ++neighbours;
    uuids.insert(rank.uuids.begin(), rank.uuids.end());
  }
  throw SetupError(fmt::format(
      "no GPU is left for {}: {} has {} and {} visible, and NCCL refuses two ranks on one GPU.\n"
      "Start fewer ranks, or pass --surplus-ranks share (ranks share GPUs and talk over sockets) or "
      "--surplus-ranks idle (the extra ranks sit out).",
      name_ranks(left), host, counted(neighbours, "rank"), counted(uuids.size(), "GPU")));
}

}  // namespace

Binding bind_ranks(const std::vector<DeviceView>& ranks, Surplus surplus) {
  Binding binding{Matching{ranks}.ordinals()};
  std::vector<int> left;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (binding.ordinals[rank] != Binding::idle) continue;
    left.push_back(static_cast<int>(rank));
    if (surplus == Surplus::share) {
      binding.ordinals[rank] = ranks[rank].local_rank % static_cast<int>(ranks[rank].uuids.size());
      binding.shared = true;
    }
  }
  if (!left.empty() && surplus == Surplus::refuse) refuse(ranks, left);
  return binding;
}

}  // namespace dtest
