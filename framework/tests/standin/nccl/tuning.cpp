#include "nccl/tuning.hpp"

#include <algorithm>
#include <span>

#include "nccl/environment.hpp"
#include "nccl/operation.hpp"

namespace standin {
namespace {

constexpr unsigned path_bit(Path path) {
  return 1U << (static_cast<unsigned>(path.algorithm) * protocol_names.size() +
                static_cast<unsigned>(path.protocol));
}

constexpr unsigned paths_of(Algorithm algorithm) { return 7 * path_bit({algorithm, Protocol::ll}); }

constexpr Path tree_ll{Algorithm::tree, Protocol::ll};
constexpr Path tree_ll128{Algorithm::tree, Protocol::ll128};
constexpr Path ring_ll{Algorithm::ring, Protocol::ll};
constexpr Path ring_ll128{Algorithm::ring, Protocol::ll128};
constexpr Path ring_simple{Algorithm::ring, Protocol::simple};
constexpr Path nvls_simple{Algorithm::nvls, Protocol::simple};
constexpr Path nvls_tree_simple{Algorithm::nvls_tree, Protocol::simple};
constexpr Path pat_simple{Algorithm::pat, Protocol::simple};

struct Band {
  std::size_t from;  ///< Bytes.
  Path path;
};

// Where NCCL 2.28's tuning switches for 8 H100 on one host, and for 16 on two. The last band that fits wins.
std::span<const Band> bands_of(Kind kind, bool one_host) {
  static constexpr std::array<Band, 3> all_reduce_near{
      {{0, ring_ll}, {3'600'000, ring_ll128}, {36'000'000, ring_simple}}};
  static constexpr std::array<Band, 4> all_reduce_far{
      {{0, tree_ll}, {250'000, tree_ll128}, {3'800'000, ring_ll128}, {73'000'000, ring_simple}}};
  static constexpr std::array<Band, 3> blocks_near{
      {{0, ring_ll}, {4'600'000, ring_ll128}, {23'000'000, ring_simple}}};
  static constexpr std::array<Band, 3> blocks_far{
      {{0, ring_ll}, {1'000'000, ring_ll128}, {34'000'000, ring_simple}}};
  static constexpr std::array<Band, 2> rooted_near{{{0, ring_ll}, {1'080'000, ring_simple}}};
  static constexpr std::array<Band, 3> rooted_far{
      {{0, ring_ll}, {1'300'000, ring_ll128}, {194'000'000, ring_simple}}};
  using Bands = std::span<const Band>;
  if (kind == Kind::all_reduce) return one_host ? Bands(all_reduce_near) : Bands(all_reduce_far);
  if (kind == Kind::all_gather || kind == Kind::reduce_scatter) return one_host ? blocks_near : blocks_far;
  return one_host ? Bands(rooted_near) : Bands(rooted_far);
}

constexpr Band nvls_band{1'150'000, nvls_simple};
constexpr Band nvls_tree_band{2'000'000, nvls_tree_simple};

/// The paths that exist for a collective on this machine. CollNet never does.
unsigned existing_paths(Kind kind, const Topology& topology) {
  const bool one_host = topology.hosts.size() == 1;
  unsigned paths = paths_of(Algorithm::ring);
  if (kind == Kind::all_reduce) {
    paths |= paths_of(Algorithm::tree);
    if (topology.nvls) paths |= path_bit(one_host ? nvls_simple : nvls_tree_simple);
  } else if (kind == Kind::all_gather || kind == Kind::reduce_scatter) {
    if (topology.nvls && one_host && nccl_from(21900)) paths |= path_bit(nvls_simple);
    if (topology.widest_host() == 1 && nccl_from(22300)) paths |= path_bit(pat_simple);
  }
  return paths;
}

/// The paths that a set of algorithms and one of protocols make.
unsigned combine_paths(unsigned algorithms, unsigned protocols) {
  unsigned paths = 0;
  for (std::size_t i = 0; i < algorithm_names.size(); ++i) {
    if ((algorithms >> i & 1) != 0) paths |= (protocols & 7) << (i * protocol_names.size());
  }
  return paths;
}

template <class Name>
constexpr unsigned bit(Name name) {
  return 1U << static_cast<unsigned>(name);
}

unsigned allowed_algorithms(unsigned named, Kind kind, bool one_host) {
  if (nccl_from(22400)) return named;
  // Older versions ignore a list that leaves none of these, such as CollNet or PAT alone.
  constexpr unsigned basic = bit(Algorithm::ring) | bit(Algorithm::tree);
  if ((named & (basic | bit(one_host ? Algorithm::nvls : Algorithm::nvls_tree))) == 0) return named | basic;
  return nccl_from(21900) || kind == Kind::all_reduce ? named : named | bit(Algorithm::ring);
}

}  // namespace

Tuning::Tuning(const Restrictions& restrictions, const Topology& topology)
    : one_host_(topology.hosts.size() == 1), prefers_nvls_(topology.widest_host() > 2) {
  for (std::size_t i = 0; i < function_names.size(); ++i) {
    const auto kind = static_cast<Kind>(i);
    unsigned protocols = restrictions.protocols.allowed[i];
    if (!restrictions.protocols.applies[i] && !topology.ll128) protocols &= ~bit(Protocol::ll128);
    const unsigned algorithms = allowed_algorithms(restrictions.algorithms.allowed[i], kind, one_host_);
    offered_[i] = existing_paths(kind, topology) & combine_paths(algorithms, protocols);
    // From 2.19 to 2.23, what has no path runs on Ring without a word, before 2.22 even on any protocol.
    if (nccl_from(21900) && !nccl_from(22400))
      fall_back_[i] = combine_paths(bit(Algorithm::ring), nccl_from(22200) ? protocols : ~0U);
    if (offered_[i] == 0) offered_[i] = fall_back_[i];
    listed_[i] = nccl_from(23100) ? existing_paths(kind, topology) : offered_[i];
  }
}

bool Tuning::lists(Kind kind, Path path) const {
  return (listed_.at(static_cast<std::size_t>(kind)) & path_bit(path)) != 0;
}

Path Tuning::preferred(const Workload& workload, Paths usable) const {
  const Band& in_switch = one_host_ ? nvls_band : nvls_tree_band;
  if (workload.kind == Kind::all_reduce && prefers_nvls_ && workload.bytes >= in_switch.from &&
      (usable & path_bit(in_switch.path)) != 0) {
    return in_switch.path;
  }
  Path path = ring_ll;
  for (const Band& band : bands_of(workload.kind, one_host_)) {
    if (workload.bytes >= band.from) path = band.path;
  }
  // Where PAT exists, it takes the middle band.
  return path == ring_ll128 && (usable & path_bit(pat_simple)) != 0 ? pat_simple : path;
}

std::optional<Path> Tuning::choose(const Workload& workload) const {
  const auto function = static_cast<std::size_t>(workload.kind);
  Paths usable = offered_.at(function);
  if (!workload.nvls_can) usable &= ~(path_bit(nvls_simple) | path_bit(nvls_tree_simple));
  if (workload.scales) usable &= ~path_bit(pat_simple);
  if (usable == 0) usable = fall_back_.at(function);
  // The nearest to the preferred path: its algorithm if possible, and its protocol or one for larger sizes.
  const Path wish = preferred(workload, usable);
  const Protocol next = wish.protocol == Protocol::ll128 ? Protocol::simple : Protocol::ll128;
  for (const Algorithm algorithm : {wish.algorithm, Algorithm::ring, Algorithm::tree, Algorithm::pat,
                                    Algorithm::nvls, Algorithm::nvls_tree}) {
    for (const Protocol protocol : {wish.protocol, next, Protocol::simple, Protocol::ll}) {
      if ((usable & path_bit({algorithm, protocol})) != 0) return Path{algorithm, protocol};
    }
  }
  return std::nullopt;
}

}  // namespace standin
