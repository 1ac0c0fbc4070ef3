#include "nccl/topology.hpp"

#include <algorithm>

#include "common/settings.hpp"
#include "nccl/debug.hpp"
#include "nccl/environment.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

bool allows_p2p() {
  static const bool allowed = nccl_variable("NCCL_P2P_DISABLE", 0) != 1;
  return allowed;
}

bool allows_shm() {
  static const bool allowed = nccl_variable("NCCL_SHM_DISABLE", 0) != 1;
  return allowed;
}

bool allows_gpu_direct() {
  static const std::string level = nccl_text("NCCL_NET_GDR_LEVEL").value_or("");
  return level != "0" && level != "LOC";
}

bool allows_nvls() {
  static const bool allowed = nccl_variable("NCCL_NVLS_ENABLE", 2) != 0;
  return allowed;
}

/// In NCCL's order of preference. A host with a plugin is taken to have InfiniBand too.
std::vector<std::string> find_networks() {
  const std::string& best = settings().network;
  std::vector<std::string> networks;
  if (best != "IB" && best != "Socket") networks.push_back(best);
  if (nccl_variable("NCCL_IB_DISABLE", 0) == 0) {
    if (best != "Socket") networks.emplace_back("IB");
    if (best == "Socket") log_info(subsystem::init | subsystem::net, "NET/IB : No device found.");
  }
  networks.emplace_back("Socket");
  return networks;
}

}  // namespace

Topology::Topology(std::vector<Member> all, std::string network_name)
    : members(std::move(all)), network(std::move(network_name)) {
  for (const Member& one : members) {
    const auto host = std::ranges::find(hosts, one.host_hash,
                                        [&](const auto& ranks) { return member(ranks.front()).host_hash; });
    (host == hosts.end() ? hosts.emplace_back() : *host).push_back(one.rank);
  }
  gpu_direct = network != "Socket" && allows_gpu_direct();
  nvls = std::ranges::all_of(
      members, [&](const Member& one) { return one.offers_nvls != 0 && looks_for_nvls(*this, one.rank); });
  const auto is_alike = [&](const Member& one) {
    return one.compute_capability == members.front().compute_capability && one.compute_capability >= 70;
  };
  ll128 = std::ranges::all_of(members, is_alike) && (hosts.size() == 1 || gpu_direct) &&
          (widest_host() == 1 || (settings().nvlink && allows_p2p()));
}

Transport Topology::transport(int from, int to) const {
  if (member(from).host_hash != member(to).host_hash) return Transport::net;
  if (allows_p2p()) return Transport::p2p;
  return allows_shm() ? Transport::shm : Transport::net;
}

const std::vector<int>& Topology::host_of(int rank) const {
  return *std::ranges::find_if(hosts,
                               [&](const auto& ranks) { return std::ranges::count(ranks, rank) != 0; });
}

std::size_t Topology::widest_host() const {
  return std::ranges::max_element(hosts, {}, [](const auto& ranks) { return ranks.size(); })->size();
}

ncclResult_t choose_network(const std::optional<std::string>& configured, std::string& network) {
  static const auto& networks = *new std::vector(find_networks());
  const std::string wanted = nccl_text("NCCL_NET").value_or(configured.value_or(networks.front()));
  const auto found =
      std::ranges::find_if(networks, [&](const auto& name) { return equal_ignoring_case(name, wanted); });
  if (found == networks.end()) {
    return nccl_from(22700) ? fail(ncclInvalidUsage, "Failed to initialize any NET plugin")
                            : fail(ncclInvalidUsage, "Error: network {} not found.", wanted);
  }
  network = *found;
  log_info(subsystem::init, "Using network {}", network);
  return ncclSuccess;
}

bool offers_nvls() { return settings().nvls && allows_nvls(); }

bool looks_for_nvls(const Topology& topology, int rank) {
  const bool one_host_only = nccl_from(22000) && !nccl_from(22100);
  return allows_nvls() && topology.host_of(rank).size() >= (nccl_from(22807) ? 2U : 3U) &&
         (topology.hosts.size() == 1 || !one_host_only);
}

bool uses_cumem() {
  static const bool used = nccl_variable("NCCL_CUMEM_ENABLE", nccl_from(21900) ? 1 : 0) != 0;
  return used;
}

}  // namespace standin
