#include <algorithm>

#include <fmt/format.h>

#include "preflight/checks.hpp"
#include "util/text.hpp"

namespace dtest::preflight {
namespace {

using enum Severity;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;

std::string size_text(std::uint64_t bytes) {
  if (bytes == unlimited) return "unlimited";
  if (bytes >= 10240 * mebibyte) return fmt::format("{} GiB", bytes >> 30);
  return bytes >= mebibyte ? fmt::format("{} MiB", bytes >> 20) : fmt::format("{} KiB", bytes >> 10);
}

std::uint64_t least(const Ranks& ranks, std::uint64_t Facts::* member) {
  return *std::ranges::min_element(ranks, {}, member).*member;
}

}  // namespace

Check check_answers(const Ranks& ranks, int size) {
  Check check{"ranks", fmt::format("{} of {} answered, from {}", ranks.size(), size,
                                   counted(by_host(ranks).size(), "host"))};
  std::vector<int> silent;
  for (int rank = 0; rank < size; ++rank) {
    if (!std::ranges::binary_search(ranks, rank, {}, &Facts::rank)) silent.push_back(rank);
  }
  if (!silent.empty()) {
    Members heard;
    for (const Facts& facts : ranks) heard.push_back(&facts);
    check.diagnostics.push_back(
        {problem,
         fmt::format("no MPI message came from {}, which the checks leave out\nheard: {}",
                     brief_ranks(silent), name_members(heard, 0)),
         "Open the firewall between the hosts, and name a network that they all share: with Open MPI, "
         "--mca btl_tcp_if_include SUBNET. If the hosts are only slow, raise --timeout."});
  }
  note_any(check, ranks,
           {problem, "a rank could not finish looking at its host",
            "Run nvidia-smi there and read dmesg: a driver that hangs needs a reset. Repair a plugin that "
            "crashes, or turn it off (NCCL_NET_PLUGIN=none). If the host is only slow, raise --timeout."},
           &Facts::stalled);
  return check;
}

Check check_cpus(const Ranks& ranks, bool on_nccl) {
  std::map<const Facts*, std::size_t> sharers;
  for (const Members& host : by_host(ranks)) {
    std::map<std::vector<int>, std::size_t> counts;
    for (const Facts* facts : host) ++counts[facts->cpus];
    for (const Facts* facts : host) sharers[facts] = counts[facts->cpus];
  }
  const auto is_bound = [](const Facts& facts) { return std::ssize(facts.cpus) < facts.host_cpus; };
  const auto is_crowded = [&](const Facts& facts) {
    return !facts.cpus.empty() && sharers.at(&facts) > facts.cpus.size();
  };
  const auto crowd = [&](bool bound) {
    return [&, bound](const Facts& facts) {
      return !is_crowded(facts) || is_bound(facts) != bound
                 ? ""
                 : fmt::format("{} ranks on {} of {}", sharers.at(&facts), facts.cpus.size(),
                               counted(static_cast<std::size_t>(facts.host_cpus), "CPU"));
    };
  };
  const char* mend =
      "Pass --bind-to none to mpirun, or --cpus-per-task=4 to srun. In a container, allow more CPUs.";
  const Facts& first = ranks.front();
  Check check{"binding", fmt::format("rank 0 may use {} of {}", first.cpus.size(),
                                     counted(static_cast<std::size_t>(first.host_cpus), "CPU"))};
  note_any(check, ranks, {warning, "ranks are bound to the same few CPUs", mend}, crowd(true));
  note_any(check, ranks,
           {note, "there are more ranks than CPUs, so tests are slow and timings mean little",
            "For benchmarks, start fewer ranks on each host."},
           crowd(false));
  if (!on_nccl) return check;
  note_any(check, ranks,
           {warning, "a rank is bound to one core, which NCCL's threads have to share with it", mend},
           [&](const Facts& facts) {
             const bool one_core = !facts.cpus.empty() && std::ssize(facts.cpus) <= facts.threads_per_core;
             return one_core && is_bound(facts) && !is_crowded(facts) ? "one core" : "";
           });
  return check;
}

Check check_shm(const Ranks& ranks, bool on_nccl) {
  // NVIDIA advises 1 GiB, for hosts of 8 GPUs. Open MPI's segment has 4 MiB.
  const std::uint64_t each = (on_nccl ? 128 : 4) * mebibyte;
  std::map<const Facts*, std::size_t> neighbours;
  for (const Members& host : by_host(ranks)) {
    for (const Facts* facts : host) neighbours[facts] = host.size();
  }
  Check check{"/dev/shm", size_text(least(ranks, &Facts::shm_free)) + " free"};
  note_any(
      check, ranks,
      {warning, "/dev/shm is too small, which can end a job with SIGBUS or a system error",
       "Docker: --shm-size=1g. Kubernetes: mount an emptyDir with medium Memory there. On a host: remove "
       "stale files, or mount -o remount,size=8G /dev/shm."},
      [&](const Facts& facts) -> std::string {
        const std::size_t count = neighbours.at(&facts);
        if (!facts.shm_writable && (on_nccl || count > 1)) return "it is missing or read-only";
        if (count == 1 || facts.shm_free >= each * count) return "";
        return fmt::format("{} free, and {} ranks may need {}", size_text(facts.shm_free), count,
                           size_text(each * count));
      });
  return check;
}

Check check_limits(const Ranks& ranks) {
  // Rank 0 has a socket of MPI's and one of the side channel for each rank. NCCL may have more on any rank.
  const std::uint64_t files = 2 * ranks.size() + 256;
  const std::uint64_t fewest = least(ranks, &Facts::open_files);
  Check check{"limits",
              fmt::format("locked memory {}{}, open files {}", size_text(least(ranks, &Facts::locked_bytes)),
                          std::ranges::any_of(ranks, &Facts::has_rdma) ? "" : " (no RDMA device needs it)",
                          fewest == unlimited ? "unlimited" : std::to_string(fewest))};
  if (by_host(ranks).size() > 1) {
    note_any(check, ranks,
             {warning, "the limit on locked memory is too low for RDMA, whose buffers count against it",
              "ulimit -l unlimited, for the launcher's daemons too. Docker: --ulimit memlock=-1. Slurm: "
              "LimitMEMLOCK=infinity for slurmd, and PropagateResourceLimitsExcept=MEMLOCK."},
             [](const Facts& facts) {
               return facts.has_rdma && facts.locked_bytes < 1024 * mebibyte ? size_text(facts.locked_bytes)
                                                                             : "";
             });
  }
  note_any(
      check, ranks,
      {warning, fmt::format("the hard limit on open files is below the {} that this job may need", files),
       "Raise nofile in /etc/security/limits.conf. Docker: --ulimit nofile=131072. Slurm: LimitNOFILE for "
       "slurmd."},
      [&](const Facts& facts) { return facts.open_files < files ? std::to_string(facts.open_files) : ""; });
  return check;
}

}  // namespace dtest::preflight
