#include "doctor/checks.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "control/hosts.hpp"
#include "core/text.hpp"
#include "doctor/nccl_names.hpp"

namespace dtest::doctor {
namespace {

using enum Severity;
using TextOf = std::function<std::string(const Facts&)>;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;

std::string size_text(std::uint64_t bytes) {
  if (bytes == unlimited) return "unlimited";
  if (bytes >= 10240 * mebibyte) return fmt::format("{} GiB", bytes >> 30);
  return bytes >= mebibyte ? fmt::format("{} MiB", bytes >> 20) : fmt::format("{} KiB", bytes >> 10);
}

std::string name_members(const Members& members, std::size_t all) {
  if (members.size() == all && all > 1) return "every rank";
  std::vector<int> numbers;
  std::vector<std::string> hosts;
  std::set<std::string_view> seen;
  for (const Facts* facts : members) {
    numbers.push_back(facts->rank);
    if (seen.insert(facts->host).second) hosts.push_back(facts->host);
  }
  return fmt::format("{} ({})", brief_ranks(numbers), name_hosts(hosts));
}

/// Among the ranks that have a text.
bool differs(const Ranks& ranks, const TextOf& text_of) {
  std::set<std::string> texts;
  for (const Facts& facts : ranks) texts.insert(text_of(facts));
  texts.erase("");
  return texts.size() > 1;
}

/// Makes a remark of the ranks that have a text, if any has.
void note_any(Check& check, const Ranks& ranks, Remark remark, const TextOf& text_of) {
  const std::string who = tell_apart(ranks, text_of);
  if (who.empty()) return;
  remark.text += "\n" + who;
  check.remarks.push_back(std::move(remark));
}

TextOf version_of(const char* part) {
  return [part](const Facts& facts) {
    const auto found = facts.versions.find(part);
    return found == facts.versions.end() ? "" : found->second;
  };
}

void require_alike(Check& check, const Ranks& ranks, const char* part, Remark remark) {
  if (differs(ranks, version_of(part))) note_any(check, ranks, std::move(remark), version_of(part));
}

/// "12.4" as {12, 4}.
std::pair<int, int> release_of(const std::string& version) {
  std::pair<int, int> release;
  char dot = 0;
  std::istringstream{version} >> release.first >> dot >> release.second;
  return release;
}

const Setting* find_setting(const Facts& facts, const std::string& name) {
  const auto found = facts.settings.find(name);
  return found == facts.settings.end() ? nullptr : &found->second;
}

/// The names that any rank has, and whether a library on any of them reads it.
std::map<std::string, bool> names_in(const Ranks& ranks) {
  std::map<std::string, bool> names;
  for (const Facts& facts : ranks) {
    for (const auto& [name, setting] : facts.settings) names[name] |= setting.read;
  }
  return names;
}

std::map<const Facts*, std::size_t> neighbours_of(const Ranks& ranks) {
  std::map<const Facts*, std::size_t> neighbours;
  for (const Members& host : by_host(ranks)) {
    for (const Facts* facts : host) neighbours[facts] = host.size();
  }
  return neighbours;
}

std::uint64_t least(const Ranks& ranks, std::uint64_t Facts::* member) {
  return *std::ranges::min_element(ranks, {}, member).*member;
}

/// So that a flood of one kind does not bury the rest. The gravest are kept.
void keep_few(Check& check) {
  constexpr std::size_t most = 12;
  if (check.remarks.size() <= most) return;
  std::ranges::stable_sort(check.remarks, std::greater{}, &Remark::severity);
  const Remark rest{check.remarks[most].severity,
                    fmt::format("{} more findings of this kind are not shown", check.remarks.size() - most),
                    "Mend those above, and look again."};
  check.remarks.resize(most);
  check.remarks.push_back(rest);
}

}  // namespace

std::vector<Members> by_host(const Ranks& ranks) {
  std::vector<Members> hosts;
  std::map<std::string, std::size_t> places;
  for (const Facts& facts : ranks) {
    const auto [place, is_new] = places.try_emplace(facts.host + "\n" + facts.machine, hosts.size());
    if (is_new) hosts.emplace_back();
    hosts[place->second].push_back(&facts);
  }
  return hosts;
}

std::string brief_ranks(const std::vector<int>& ranks) {
  constexpr std::size_t most = 50;
  std::string text = name_ranks(ranks);
  if (text.size() <= most) return text;
  return fmt::format("{},... ({} in all)", text.substr(0, text.rfind(',', most)), ranks.size());
}

std::string tell_apart(const Ranks& ranks, const TextOf& text_of) {
  constexpr std::size_t most = 5;
  std::map<std::string, Members> sides;
  for (const Facts& facts : ranks) sides[text_of(facts)].push_back(&facts);
  sides.erase("");
  std::vector<std::pair<std::string, Members>> sorted{sides.begin(), sides.end()};
  // The rarest come first, as they are the ones to look at.
  std::ranges::sort(
      sorted, {}, [](const auto& side) { return std::pair{side.second.size(), side.second.front()->rank}; });
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i + 1 < most || i + 1 == sorted.size()) {
      lines.push_back(fmt::format("{}: {}", name_members(sorted[i].second, ranks.size()),
                                  printable(sorted[i].first, 400)));
    } else if (i + 1 == most) {
      lines.push_back(fmt::format("... {} not shown", counted(sorted.size() - most, "more line")));
    }
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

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
    check.remarks.push_back(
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

Check check_program(const Ranks& ranks) {
  Check check{"program", "one build of dtest, one MPI, the same options"};
  require_alike(check, ranks, "dtest",
                {problem, "the ranks run different binaries", "Copy one build to every host."});
  require_alike(check, ranks, "MPI",
                {problem, "the ranks loaded different MPI libraries",
                 "Install one version everywhere, and pass LD_LIBRARY_PATH on to every host."});
  require_alike(check, ranks, "options",
                {problem, "the ranks have different options",
                 "Put them on the command line, or use dtest launch, which passes DTEST_* on."});
  if (!check.remarks.empty()) check.summary = "not the same on every rank";
  return check;
}

Check check_cuda(const Ranks& ranks) {
  const Facts& first = ranks.front();
  const auto runtime = version_of("CUDA runtime");
  const auto driver = version_of("CUDA driver");
  if (tell_apart(ranks, runtime).empty()) return {"CUDA", "no runtime answered", {}, true};
  const std::string module = version_of("kernel driver")(first);
  Check check{"CUDA", fmt::format("runtime {}, {}{}", runtime(first),
                                  release_of(driver(first)).first == 0 ? "no driver"
                                                                       : "a driver for CUDA " + driver(first),
                                  module.empty() ? "" : " (" + module + ")")};
  check.skipped = release_of(driver(first)).first == 0;
  require_alike(check, ranks, "CUDA runtime",
                {warning, "the ranks loaded different CUDA runtimes",
                 "Install one toolkit everywhere, and pass LD_LIBRARY_PATH on to every host."});
  require_alike(check, ranks, differs(ranks, driver) ? "CUDA driver" : "kernel driver",
                {warning, "the drivers differ, and NCCL chooses features by the driver's version",
                 "Install one driver on all hosts."});
  const auto lags = [&](bool by_major) {
    return [&, by_major](const Facts& facts) {
      const auto has = release_of(driver(facts));
      const auto needs = release_of(runtime(facts));
      return has.first == 0 || has >= needs || (has.first < needs.first) != by_major
                 ? ""
                 : fmt::format("a driver for CUDA {}, runtime {}", driver(facts), runtime(facts));
    };
  };
  note_any(check, ranks,
           {problem, "the driver is too old for this CUDA runtime",
            "Update the driver, install NVIDIA's cuda-compat package, or build dtest with an older toolkit."},
           lags(true));
  note_any(check, ranks,
           {note, "the driver is older than the runtime, so it cannot compile this toolkit's PTX",
            "If kernels fail to load, update the driver or build for this GPU's own architecture."},
           lags(false));
  return check;
}

Check check_nccl(const Ranks& ranks, bool on_nccl) {
  const auto version = version_of("NCCL");
  const auto loaded = [&](const Facts& facts) {
    return version(facts).empty() ? "" : fmt::format("{} from {}", version(facts), facts.nccl_path);
  };
  const char* mend =
      "Put one libnccl.so.2, of 2.18 or newer, first in LD_LIBRARY_PATH on every host; "
      "dtest launch --nccl-lib DIR does so.";
  const Severity severity = on_nccl ? problem : warning;
  Check check{"NCCL", loaded(ranks.front())};
  note_any(check, ranks, {severity, "NCCL cannot be used", mend}, &Facts::nccl_error);
  if (differs(ranks, version))
    note_any(check, ranks, {severity, "the ranks loaded different versions of NCCL", mend}, loaded);
  if (check.summary.empty()) check.summary = "rank 0 has none";
  check.skipped = check.remarks.empty() && version(ranks.front()).empty();
  return check;
}

Check check_plugins(const Ranks& ranks, bool on_nccl) {
  // A profiler only watches, so ranks need not agree on one.
  const auto list = [](const Facts& facts, bool with_paths) {
    std::vector<std::string> parts;
    for (const Plugin& plugin : facts.plugins) {
      if (!plugin.error.empty() || (!with_paths && plugin.kind == "profiler")) continue;
      parts.push_back(
          fmt::format("{} {} (build {})", plugin.kind, with_paths ? plugin.path : "", plugin.digest));
    }
    return !facts.stalled.empty() ? "" : parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
  };
  Check check{"plugins", list(ranks.front(), true)};
  if (differs(ranks, [&](const Facts& facts) { return list(facts, false); })) {
    note_any(check, ranks,
             {on_nccl ? problem : warning, "NCCL's plugins differ between ranks, which can hang a job",
              "Install the same build on every host, or turn it off on all: NCCL_NET_PLUGIN=none, "
              "NCCL_TUNER_PLUGIN=none."},
             [&](const Facts& facts) { return list(facts, true); });
  }
  note_any(check, ranks,
           {warning, "a plugin does not load, and NCCL would go on without it",
            "Put it and the libraries that it needs in LD_LIBRARY_PATH on every host, or correct its name."},
           [](const Facts& facts) {
             std::vector<std::string> errors;
             for (const Plugin& plugin : facts.plugins) {
               if (!plugin.error.empty()) errors.push_back(plugin.kind + ": " + plugin.error);
             }
             return fmt::format("{}", fmt::join(errors, "; "));
           });
  return check;
}

Check check_variables(const Ranks& ranks, bool on_nccl) {
  Check check{"variables"};
  std::size_t compared = 0;
  for (const auto& entry : names_in(ranks)) {
    const std::string& name = entry.first;
    // What nothing reads does no harm, and may be a secret.
    if (!entry.second && !is_nccl_name(name)) continue;
    const Agreement agreement = agreement_for(name);
    if (agreement == Agreement::none) continue;
    ++compared;
    const bool by_value = agreement == Agreement::value;
    const auto state = [&](const Facts& facts, bool with_file) -> std::string {
      const Setting* setting = find_setting(facts, name);
      if (setting == nullptr) return facts.stalled.empty() ? "not set" : "";
      return (by_value ? shell_word(setting->value) : "set") +
             (with_file && !setting->file.empty() ? ", in " + setting->file : "");
    };
    if (!differs(ranks, [&](const Facts& facts) { return state(facts, false); })) continue;
    note_any(check, ranks,
             {on_nccl && by_value ? problem : warning,
              name + (by_value ? " differs between ranks" : " is set on only some ranks"),
              fmt::format("Set it on all ranks or on none. Open MPI's mpirun passes it to other hosts only "
                          "with -x {}; dtest launch always does.",
                          name)},
             [&](const Facts& facts) { return state(facts, true); });
  }
  check.summary = counted(compared, "NCCL setting") + " compared between ranks";
  keep_few(check);
  return check;
}

Check check_names(const Ranks& ranks, bool thorough) {
  const auto names = names_in(ranks);
  const bool knows_names = std::ranges::all_of(ranks, &Facts::knows_names);
  Check check{"names", fmt::format("{} in the environment and NCCL's files, looked up in {}",
                                   counted(names.size(), "NCCL variable"),
                                   knows_names ? "the loaded libraries" : "a list for NCCL 2.18 to 2.30")};
  for (const auto& entry : names) {
    const std::string& name = entry.first;
    if (entry.second) continue;
    const auto where = [&](const Facts& facts) {
      const Setting* setting = find_setting(facts, name);
      return setting == nullptr ? ""
                                : "set in " + (setting->file.empty() ? "the environment" : setting->file);
    };
    if (is_known_name(name)) {
      if (!knows_names || !is_nccl_name(name)) continue;
      note_any(check, ranks,
               {note, name + " belongs to another version of NCCL, and has no effect on this one",
                "Remove it, or load the version that it was meant for."},
               where);
    } else if (const std::string meant = probable_name(name, thorough ? 2 : 1); !meant.empty()) {
      note_any(check, ranks, {warning, "NCCL ignores " + name, fmt::format("Did you mean {}?", meant)},
               where);
    } else if (thorough && name.starts_with("NCCL_")) {
      note_any(check, ranks,
               {note, "neither NCCL nor a plugin here is known to read " + name,
                "Check its spelling, unless another program reads it."},
               where);
    }
  }
  std::set<std::string> faults;
  for (const Facts& facts : ranks) faults.insert(facts.file_faults.begin(), facts.file_faults.end());
  for (const std::string& fault : faults) {
    note_any(check, ranks,
             {warning, fault,
              "NCCL wants a plain file of NAME=value lines, with Unix line ends and each name once."},
             [&](const Facts& facts) {
               return std::ranges::count(facts.file_faults, fault) > 0 ? "has this file" : "";
             });
  }
  keep_few(check);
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
  const auto neighbours = neighbours_of(ranks);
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

std::size_t count_remarks(const std::vector<Check>& checks, Severity severity) {
  std::size_t count = 0;
  for (const Check& check : checks)
    count += static_cast<std::size_t>(std::ranges::count(check.remarks, severity, &Remark::severity));
  return count;
}

std::string render(const std::vector<Check>& checks, bool color) {
  struct Label {
    const char* word;
    int color;
  };
  constexpr auto labels = std::to_array<Label>({{"note", 36}, {"WARNING", 33}, {"PROBLEM", 31}});
  const auto paint = [&](Label label) {
    return color ? fmt::format("\033[{}m{:8}\033[0m", label.color, label.word)
                 : fmt::format("{:8}", label.word);
  };
  std::vector<std::string> lines;
  for (const Check& check : checks) {
    if (check.remarks.empty()) {
      const Label label = check.skipped ? Label{"skipped", 2} : Label{"ok", 32};
      lines.push_back(fmt::format("{} {:10} {}", paint(label), check.name, check.summary));
    }
    for (const Remark& remark : check.remarks) {
      lines.push_back(fmt::format("{} {:10} {}", paint(labels.at(static_cast<std::size_t>(remark.severity))),
                                  check.name,
                                  indented(remark.text + "\nmend: " + remark.mend, "           ")));
    }
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace dtest::doctor
