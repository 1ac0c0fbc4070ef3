#include "blame/bisection.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace dtest {
namespace {

using Ranks = std::vector<int>;
using Part = Bisection::Part;
using Basis = Bisection::Basis;

// Each costs about log n rounds, and a communicator in each round.
constexpr std::size_t most_cores = 5;
constexpr std::size_t largest_core = 4;

Ranks first_of(const Ranks& ranks, std::size_t count) {
  return {ranks.begin(), ranks.begin() + static_cast<std::ptrdiff_t>(count)};
}

Ranks with(const Ranks& ranks, const Ranks& more) {
  Ranks all;
  std::ranges::set_union(ranks, more, std::back_inserter(all));
  return all;
}

Ranks without(const Ranks& ranks, const Ranks& fewer) {
  Ranks rest;
  std::ranges::set_difference(ranks, fewer, std::back_inserter(rest));
  return rest;
}

/// Goes through the whole search from its start, as far as the results reach.
class Bisector {
 public:
  struct Untried {
    Ranks group;
  };

  explicit Bisector(const std::map<Ranks, bool>& results) : results_(results) {}

  /// Throws Untried.
  void search(const Ranks& all, std::vector<Part>& parts) const {
    std::vector<Ranks> cores;
    Ranks rest = all;
    while (fails(rest)) {
      const Ranks core = cores.size() < most_cores ? core_of(rest) : Ranks{};
      if (core.empty()) return parts.push_back(unnarrowed(all));
      rest = without(rest, cores.emplace_back(core));
    }
    for (const Ranks& core : cores) judge(core, rest, parts);
  }

 private:
  [[nodiscard]] bool fails(const Ranks& group) const {
    if (group.size() < 2) return false;
    const auto found = results_.find(group);
    if (found == results_.end()) throw Untried{group};
    return found->second;
  }

  static Part unnarrowed(const Ranks& group) { return {Basis::unnarrowed, group, group}; }

  /// A part of a failing group that fails, and that passes without any one of its ranks. Empty if too large.
  [[nodiscard]] Ranks core_of(Ranks group) const {
    while (true) {
      const Ranks low = first_of(group, group.size() / 2);
      const Ranks high = without(group, low);
      if (!fails(low) && !fails(high)) break;
      group = fails(low) ? low : high;
    }
    // It needs ranks of both halves. The shortest start of the group that fails ends with one of them.
    Ranks core;
    while (!fails(core)) {
      if (core.size() == largest_core) return {};
      std::size_t passing = 0;
      std::size_t failing = group.size();
      while (failing - passing > 1) {
        const std::size_t middle = (passing + failing) / 2;
        (fails(with(core, first_of(group, middle))) ? failing : passing) = middle;
      }
      core = with(core, {group[failing - 1]});
      group.resize(failing - 1);
    }
    return core;
  }

  /// Some ranks of a core may only make up the number. `spare` passed together.
  void judge(const Ranks& core, const Ranks& spare, std::vector<Part>& parts) const {
    if (spare.empty()) return parts.push_back({Basis::inseparable, core, core});
    Ranks needed;
    for (const int rank : core) {
      if (!fails(with(without(core, {rank}), {spare.front()}))) needed.push_back(rank);
    }
    if (needed.size() > 1) return parts.push_back({Basis::together, needed, core});

    // If none is needed, several may each be enough.
    const bool each_may_do = needed.empty() && spare.size() >= core.size();
    for (const int rank : each_may_do ? core : Ranks{}) {
      if (fails(with({rank}, first_of(spare, core.size() - 1)))) needed.push_back(rank);
    }
    if (needed.empty()) parts.push_back(unnarrowed(core));
    for (const int rank : needed) parts.push_back({Basis::replaced, {rank}, core});
  }

  const std::map<Ranks, bool>& results_;
};

}  // namespace

Bisection bisect(const std::vector<int>& ranks, const std::map<Ranks, bool>& results) {
  Bisection bisection;
  try {
    Bisector{results}.search(ranks, bisection.parts);
  } catch (Bisector::Untried& untried) {
    bisection.next = std::move(untried.group);
    if (const auto whole = results.find(ranks); whole != results.end() && whole->second)
      bisection.parts = {{Basis::unnarrowed, ranks, ranks}};
  }
  return bisection;
}

}  // namespace dtest
