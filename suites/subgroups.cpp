// Every collective on groups that are not the first so many ranks. Disjoint groups run at once, so that each
// case costs a rank one communicator.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include <dtest/dtest.hpp>

#include "thrift.hpp"

using namespace dtest;

namespace {

/// Each is a root if the group is small, and else those at its ends and in its middle.
void check_group(const std::unique_ptr<World>& group) {
  if (!group) return;
  const int size = group->size();
  std::set<int> roots{0, 1 % size, size / 2, size - 1};
  std::size_t turn = 0;
  for (auto collective = Collective::all_reduce; collective <= Collective::send_recv;
       collective = static_cast<Collective>(static_cast<int>(collective) + 1)) {
    // A backend without even the first skips the case.
    if (turn > 0 && !CaseHandle{*group}.backend_has({collective, Dtype::float32})) continue;
    const CollectiveTraits traits = traits_of(collective);
    const std::size_t large =
        (std::size_t{1} << 17) / (traits.has_blocks() ? static_cast<std::size_t>(size) : 1) | 1;
    for (const int root : traits.has_root() || traits.is_pairwise() ? roots : std::set{0}) {
      for (const auto& [count, pattern] : {std::pair{std::size_t{3}, Pattern::exact},
                                           {1021, Pattern::exact},
                                           {large, Pattern::exact},
                                           {4099, Pattern::sentinels},
                                           {4099, Pattern::sentinels}}) {
        const bool in_place = ++turn % 2 == 0 && traits.has_in_place_form();
        Trial trial{*group, Call{collective, Dtype::float32, Op::sum, count, root}, pattern,
                    Layout{in_place}};
        trial.run();
        trial.verify();
      }
    }
  }
}

/// For each rank, the lowest rank on its host. It skips the case on one host.
std::vector<int> hosts_of(World& world) {
  std::array<char, MPI_MAX_PROCESSOR_NAME> own{};
  int length = 0;
  MPI_Get_processor_name(own.data(), &length);
  const auto names = CaseHandle{world}.exchange("comparing hosts", own.data(), Place{});
  std::map<std::string, int> firsts;
  std::vector<int> hosts;
  hosts.reserve(names.size());
  for (const std::string& name : names)
    hosts.push_back(firsts.try_emplace(name, static_cast<int>(hosts.size())).first->second);
  if (firsts.size() == 1) CaseHandle{world}.skip_unsupported("groups by host need more than one host");
  return hosts;
}

auto on_all_ranks(const Scope& scope) { return group_sizes(scope.ranks) * modes({Mode{0}}); }

Sweep<int> rounds(int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return axis("round", numbers);
}

/// The ranks are the points of a plane of 3 by 3 or 4 by 4, of which each pair lies on one line. A round
/// takes the parallel lines of one slope. Beyond 16 ranks, each 16 have a plane of their own.
int side_of_plane(int ranks) { return ranks <= 9 ? 3 : 4; }

int line_through(int rank, int slope, int ranks) {
  const int side = side_of_plane(ranks);
  const int x = rank % side;
  const int y = rank / side % side;
  // Products in the field of four elements, where a sum is an exclusive or.
  constexpr std::array<std::array<int, 4>, 4> product{
      {{0, 0, 0, 0}, {0, 1, 2, 3}, {0, 2, 3, 1}, {0, 3, 1, 2}}};
  const int line = slope >= side ? x
                   : side == 3
                       ? (y + slope * x) % 3
                       : y ^ product.at(static_cast<std::size_t>(slope)).at(static_cast<std::size_t>(x));
  return rank / 16 * side + line;
}

}  // namespace

DTEST_SWEEP("without rank 0", on_all_ranks(scope), min_ranks(2), from_level(Level::standard),
            one_algorithm{}) {
  check_group(world.split(world.rank() == 0 ? -1 : 0, 0));
}

// Round 0 reverses the ranks, and round 1 takes the odd ones before the even ones.
DTEST_SWEEP("in another order", rounds(2) * on_all_ranks(scope), min_ranks(2), from_level(Level::standard),
            one_algorithm{}) {
  check_group(world.split(0, std::get<0>(point) == 0 ? -world.rank() : (world.rank() + 1) % 2));
}

DTEST_SWEEP("every pair meets in a small group", rounds(side_of_plane(scope.ranks) + 1) * on_all_ranks(scope),
            min_ranks(4), from_level(Level::standard), one_algorithm{}) {
  check_group(world.split(line_through(world.rank(), std::get<0>(point), world.size()), 0));
}

// In round r, the ranks whose sum is r meet. GPUs have the test above, which takes fewer communicators.
DTEST_SWEEP("every pair alone",
            rounds(is_thrifty(scope) ? 1 : std::min(scope.ranks, 16)) * on_all_ranks(scope), min_ranks(3),
            from_level(Level::standard), one_algorithm{}) {
  const int first = world.rank() / 16 * 16;
  const int circle = std::min(world.size() - first, 16);
  const int partner = first + (std::get<0>(point) + 16 * circle - (world.rank() - first)) % circle;
  check_group(world.split(partner == world.rank() ? -1 : std::min(partner, world.rank()), 0));
}

DTEST_SWEEP("each host by itself", on_all_ranks(scope), from_level(Level::standard), one_algorithm{}) {
  check_group(world.split(hosts_of(world).at(static_cast<std::size_t>(world.rank())), 0));
}

DTEST_SWEEP("one rank from each host", on_all_ranks(scope), from_level(Level::standard), one_algorithm{}) {
  const std::vector<int> hosts = hosts_of(world);
  const auto own = hosts.begin() + world.rank();
  check_group(world.split(static_cast<int>(std::count(hosts.begin(), own, *own)), 0));
}

// The first host, and then the last, gives only one rank, which is at that end of the group and so a root.
DTEST_SWEEP("a root alone on its host", rounds(2) * on_all_ranks(scope), from_level(Level::standard),
            one_algorithm{}) {
  const std::vector<int> hosts = hosts_of(world);
  const int root = std::get<0>(point) == 0 ? 0 : world.size() - 1;
  const bool is_left_out = world.rank() != root && hosts.at(static_cast<std::size_t>(world.rank())) ==
                                                       hosts.at(static_cast<std::size_t>(root));
  check_group(world.split(is_left_out ? -1 : 0, 0));
}
