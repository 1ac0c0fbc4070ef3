#include "job/placement.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "backend/registry.hpp"
#include "blame/statements.hpp"
#include "oracle/recipe.hpp"
#include "platform/vendor.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

bool has_no_gpu(const Probe& probe) {
  return probe.devices.empty() && probe.maybe_no_gpu && probe.hardware.empty() && probe.grant.empty();
}

void require_gpus(const std::vector<Probe>& probes, const std::vector<RankInfo>& ranks,
                  const std::string& backend) {
  Statements troubles;
  for (const RankInfo& rank : ranks) {
    const Probe& probe = probes[static_cast<std::size_t>(rank.rank)];
    if (!probe.devices.empty()) continue;
    troubles.add(rank.rank,
                 !probe.hardware.empty() ? fmt::format("an {} GPU is present ({}), but {}",
                                                       gpu_vendor.company, probe.hardware, probe.cause)
                 : !probe.grant.empty()  ? fmt::format("{} grants a GPU, but {}", probe.grant, probe.cause)
                 : has_no_gpu(probe) ? fmt::format("no {} GPU was found: {}", gpu_vendor.company, probe.cause)
                                     : probe.cause);
  }
  if (troubles.all().empty()) return;
  const std::string headline = troubles.ranks().size() < ranks.size() ? "only some ranks can use a GPU"
                               : backend != "auto"                    ? "--backend " + backend + " cannot run"
                                                   : "a GPU seems to be present, and cannot be used";
  throw SetupError(fmt::format("{}\n{}\n--backend mpi tests MPI on the host's CPU instead.\n{}", headline,
                               troubles.render(ranks), see_doctor));
}

/// Gives each rank `count` GPUs, from the one that it wants on.
void add_further_gpus(const std::vector<Probe>& probes, int count, Placement& placement) {
  std::set<std::string> taken;
  for (std::size_t rank = 0; rank < probes.size(); ++rank) {
    const Probe& probe = probes[rank];
    for (int ordinal = probe.wanted; ordinal < probe.wanted + count; ++ordinal) {
      if (ordinal >= std::ssize(probe.devices) ||
          !taken.insert(probe.devices[static_cast<std::size_t>(ordinal)].uuid).second) {
        throw SetupError(fmt::format("-g {}: rank {} on {} would drive the GPUs {} to {}, and {}", count,
                                     rank, probe.host, probe.wanted, probe.wanted + count - 1,
                                     ordinal >= std::ssize(probe.devices)
                                         ? "sees " + counted(probe.devices.size(), "GPU")
                                         : "another rank has those"));
      }
      if (ordinal > probe.wanted)
        placement.ranks[rank].further_bus_ids.push_back(
            probe.devices[static_cast<std::size_t>(ordinal)].bus_id);
    }
  }
}

void assign_gpus(const std::vector<Probe>& probes, Surplus surplus, Placement& placement) {
  std::vector<DeviceView> views;
  for (const Probe& probe : probes) {
    DeviceView& view = views.emplace_back(DeviceView{probe.host, probe.local_rank});
    for (const DeviceProperties& device : probe.devices) view.uuids.push_back(device.uuid);
    if (probe.wanted < 0) continue;
    if (probe.wanted >= std::ssize(view.uuids)) {
      throw SetupError(fmt::format("NCCL_TESTS_DEVICE asks for GPU {}, and rank {} on {} sees {}",
                                   probe.wanted, views.size() - 1, probe.host,
                                   counted(view.uuids.size(), "GPU")));
    }
    view.uuids = {view.uuids[static_cast<std::size_t>(probe.wanted)]};
  }
  const auto bind = [&] { return bind_ranks(views, surplus); };
  const Binding binding = probes.front().wanted < 0 ? bind() : prefixed("under NCCL_TESTS_DEVICE, ", bind);
  placement.on_gpus = true;
  placement.shared_devices = binding.shared;
  placement.compute_capability = std::numeric_limits<int>::max();
  for (std::size_t index = 0; index < probes.size(); ++index) {
    RankInfo& rank = placement.ranks[index];
    rank.ordinal = binding.ordinals[index];
    rank.idle = rank.ordinal == Binding::idle;
    rank.device = "idle: no GPU is left";
    if (rank.idle) continue;
    if (probes[index].wanted >= 0) rank.ordinal = probes[index].wanted;
    const DeviceProperties& device = probes[index].devices.at(static_cast<std::size_t>(rank.ordinal));
    rank.device = device.name;
    rank.uuid = device.uuid;
    rank.bus_id = device.bus_id;
    placement.compute_capability = std::min(placement.compute_capability, device.compute_capability);
  }
  if (binding.shared) {
    placement.notices.add(
        Notice::Topic::hardware,
        "Ranks share GPUs and talk over the network, so P2P, SHM and NVLS were not exercised.");
  }
  if (placement.ranks.front().device.ends_with("(not a GPU)")) {
    placement.notices.add(Notice::Topic::hardware,
                          "This was NO GPU, but dtest's stand-in for CUDA and NCCL.");
  }
}

void check_expectation(const char* noun, const std::optional<std::uint64_t>& expected, std::size_t found,
                       std::size_t idle) {
  if (!expected || *expected == found) return;
  throw SetupError(fmt::format("--expect-{}s {}, but the job has {}{}", noun, *expected, counted(found, noun),
                               idle == 0 ? "" : fmt::format(" and {} idle", idle)));
}

}  // namespace

std::string platform_of(const Options& options) {
  const BackendEntry* entry = find_backend(options.backend);
  return entry == nullptr ? std::string{gpu_vendor.platform} : entry->platform;
}

int fewest_gpus_on_a_host(const std::vector<RankInfo>& ranks) {
  std::map<std::string, std::set<std::string>> by_host;
  for (const RankInfo& rank : ranks) {
    if (!rank.uuid.empty()) by_host[rank.host].insert(rank.uuid);
  }
  std::size_t fewest = by_host.empty() ? 0 : ranks.size();
  for (const auto& [host, uuids] : by_host) fewest = std::min(fewest, uuids.size());
  return static_cast<int>(fewest);
}

Placement place_job(const std::vector<Probe>& probes, const Options& options) {
  if (std::ssize(probes) > oracle::max_ranks)
    throw SetupError(
        fmt::format("a job has at most {} ranks, and this one {}", oracle::max_ranks, probes.size()));
  Placement placement;
  for (const Probe& probe : probes) {
    placement.ranks.push_back({static_cast<int>(placement.ranks.size()), probe.host, "host CPU"});
    placement.ranks.back().pid = probe.pid;
  }
  if (options.backend == "auto" && std::ranges::all_of(probes, has_no_gpu)) {
    placement.notices.add(
        Notice::Topic::hardware,
        fmt::format("No {} GPU was found, so MPI was tested on the host CPU, and {} was NOT.",
                    gpu_vendor.company, gpu_vendor.library));
    for (const BackendEntry& other : backends()) {
      if (other.platform != "host" && other.platform != "cuda")
        placement.notices.add(Notice::Topic::hardware,
                              fmt::format("Only --backend {0} tests {0}.", other.name));
    }
  } else if (wants_gpus(options)) {
    require_gpus(probes, placement.ranks, options.backend);
    if (options.gpus_of_rank > 1) add_further_gpus(probes, options.gpus_of_rank, placement);
    assign_gpus(probes, options.surplus, placement);
  }

  // A host's first rank is the last to become idle.
  std::size_t active = 0;
  std::size_t hosts = 0;
  for (std::size_t rank = 0; rank < probes.size(); ++rank) {
    if (placement.ranks[rank].idle) continue;
    ++active;
    if (probes[rank].local_rank == 0) ++hosts;
  }
  check_expectation("rank", options.expect_ranks, active, probes.size() - active);
  check_expectation("host", options.expect_hosts, hosts, 0);
  if (!options.expect_transport.empty() && hosts == 1)
    throw SetupError("--expect-transport is about the traffic between hosts, and the job has only one");
  if (!options.expect_transport.empty() && placement.shared_devices)
    throw SetupError(
        "--expect-transport cannot be judged, as ranks that share a GPU use the network within a host too");
  return placement;
}

}  // namespace dtest
