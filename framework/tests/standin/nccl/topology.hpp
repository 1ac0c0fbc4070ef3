#pragma once

#include <nccl.h>

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "nccl/bootstrap.hpp"

namespace standin {

enum class Transport { p2p, shm, net };

/// Collectives and messages have links of their own.
struct Link {
  int from;
  int to;
  bool for_messages = false;

  auto operator<=>(const Link&) const = default;
};

/// Where a communicator's ranks are, and what joins them. It decides what is chosen and reported, and never
/// how data moves.
struct Topology {
  Topology() = default;
  Topology(std::vector<Member> all, std::string network_name);

  [[nodiscard]] const Member& member(int rank) const { return members.at(static_cast<std::size_t>(rank)); }
  [[nodiscard]] Transport transport(int from, int to) const;
  [[nodiscard]] bool shares_process(int a, int b) const {
    return member(a).host_hash == member(b).host_hash && member(a).process == member(b).process;
  }

  /// The ranks on the host of `rank`, itself included.
  [[nodiscard]] const std::vector<int>& host_of(int rank) const;

  /// The most ranks on one host.
  [[nodiscard]] std::size_t widest_host() const;

  std::vector<Member> members;          ///< By rank.
  std::vector<std::vector<int>> hosts;  ///< Each host's ranks.
  std::string network;
  bool gpu_direct = false;
  bool nvls = false;
  bool ll128 = false;  ///< Whether it is used without being forced.
};

/// Picks the network as NCCL does: the one that NCCL_NET or the config names, or else the first that works.
ncclResult_t choose_network(const std::optional<std::string>& configured, std::string& network);

/// Whether this process's GPUs offer NVLS, and NCCL may use it.
bool offers_nvls();

/// Whether NCCL looks for NVLS at all in this communicator.
bool looks_for_nvls(const Topology& topology, int rank);

/// Whether NCCL allocates through CUDA's cuMem calls.
bool uses_cumem();

}  // namespace standin
