// What NCCL can do, by version and hardware.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include <fmt/format.h>

#include "backend/groups.hpp"
#include "backend/nccl/nccl_communicator.hpp"
#include "backend/nccl/nccl_config.hpp"
#include "backend/nccl/nccl_start.hpp"
#include "backend/nccl/profiler/profiler.hpp"
#include "backend/registry.hpp"
#include "core/calls.hpp"
#include "core/format.hpp"
#include "platform/vendor.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr int float8_version = 22400;
constexpr int hopper = 90;

/// The reductions that an NVLink switch can do, as in NCCL's ncclNvlsSupported.
bool nvls_reduces(const Call& call) {
  const Format format = format_of(call.dtype);
  if (call.collective == Collective::barrier || format.bytes == 1) return false;
  const bool compares = call.op == Op::min || call.op == Op::max;
  return call.op == Op::sum || (compares && (!format.is_float || format.bytes == 2));
}

/// What no hardware can do. Before 2.24 NCCL would fall back to its ring in silence, and from then on each
/// refusal would cost a communicator.
std::optional<std::string> why_impossible(const Call& call, const CommSetup& setup) {
  const Collective collective = call.collective;
  const std::string& algorithm = setup.algorithm;
  if (algorithm.empty() && setup.protocol.empty()) return std::nullopt;
  const bool gathers_or_scatters =
      collective == Collective::all_gather || collective == Collective::reduce_scatter;
  const bool all_reduce = collective == Collective::all_reduce || collective == Collective::barrier;
  if (!all_reduce && !traits_of(collective).has_algorithm)
    return std::nullopt;  // It is made of sends and receives, which heed neither.
  if (algorithm.empty() || algorithm == "ring") return std::nullopt;
  const bool in_network = algorithm == "nvls" || algorithm == "collnetdirect";
  if (!(algorithm == "pat" ? gathers_or_scatters : all_reduce || (in_network && gathers_or_scatters)))
    return fmt::format("NCCL has no {} {}", algorithm, name(collective));
  if (algorithm != "tree" && !setup.protocol.empty() && setup.protocol != "simple")
    return fmt::format("NCCL's {} needs the protocol simple", algorithm);
  if (algorithm.starts_with("nvls") && collective != Collective::all_gather && !nvls_reduces(call))
    return "NVLS has only sums of 16 bits and more, and their min and max but for float32 and float64";
  if (algorithm == "pat" && reduces(collective) && (call.op == Op::avg || call.op == Op::premulsum))
    return "NCCL's pat has no avg or premulsum";
  return std::nullopt;
}

/// NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own. That leaves
/// only the network between them. NCCL reads these variables once, at its first call.
void pose_as_separate_hosts(const BackendSetup& setup) {
  setenv("NCCL_HOSTID", fmt::format("dtest-rank-{}", setup.rank).c_str(), 1);
  setenv("NCCL_NVLS_ENABLE", "0", 1);
  setenv("NCCL_MNNVL_ENABLE", "0", 1);  // the fabric would join the hosts again
  if (!setup.one_host) return;
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  setenv("NCCL_NET", "Socket", 0);
  setenv("NCCL_IB_DISABLE", "1", 0);
}

class NcclBackend final : public Backend {
 public:
  explicit NcclBackend(const BackendSetup& setup)
      : library_(setup), compute_capability_(setup.compute_capability), settings_(setup.settings) {
    if (setup.wants_profiler) monitor::load_nccl_profiler(library_.version, setup.device);
  }

  [[nodiscard]] Library library() const override {
    return {std::string{gpu_vendor.library}, library_.version,
            (is_rccl() ? "RCCL " : "") + nccl_version_text(library_.version)};
  }

  [[nodiscard]] std::vector<std::string> modes() const override {
    // This variable overrides every communicator's configuration, so the other mode would not be real.
    const std::string forced = environment("NCCL_COMM_BLOCKING");
    if (forced == "0") return {"nonblocking"};
    if (forced == "1") return {"blocking"};
    return {"blocking", "nonblocking"};
  }

  [[nodiscard]] std::vector<std::string> algorithms() const override {
    if (is_rccl()) return {"ring", "tree", "collnetdirect", "collnetchain"};
    return {"ring", "tree", "collnetdirect", "collnetchain", "nvls", "nvlstree", "pat"};
  }
  [[nodiscard]] std::vector<std::string> protocols() const override { return {"ll", "ll128", "simple"}; }
  [[nodiscard]] std::vector<PinnedChoice> pinned_choices() const override {
    std::vector<PinnedChoice> pinned;
    for (const auto& [axis, variable] : {std::pair{"algo", "NCCL_ALGO"}, {"proto", "NCCL_PROTO"}}) {
      if (const auto set = settings_.find(variable); set != settings_.end() && !set->second.empty())
        pinned.push_back(
            {axis, set->first + "=" + printable_line(set->second), !environment(variable).empty()});
    }
    return pinned;
  }

  [[nodiscard]] Path certain_path(const CommSetup& setup) const override {
    if (library_.version < 22400) return {};  // It fell back to its ring in silence.
    const auto only_one = [](const std::string& option, const char* variable) {
      const std::string value = option.empty() ? environment(variable) : option;
      return std::ranges::all_of(value, [](unsigned char c) { return std::isalnum(c) != 0; })
                 ? lower_case(value)
                 : "";
    };
    return {only_one(setup.algorithm, "NCCL_ALGO"), only_one(setup.protocol, "NCCL_PROTO")};
  }

  [[nodiscard]] std::vector<KnownDefect> known_defects() const override {
    return nccl_defects(library_.version);
  }

  [[nodiscard]] bool heeds(std::string_view option) const override {
    if (option == "cga_cluster_size" && is_rccl()) return false;  // It only stores it.
    return nccl_heeds(option, library_.version);
  }

  [[nodiscard]] std::optional<std::string> why_lacking(Feature feature) const override {
    if (feature == Feature::shrink)
      return library_.shrink != nullptr ? std::nullopt : too_old("shrinking", "2.27");
    return library_.register_buffer != nullptr ? std::nullopt : too_old("registering a buffer", "2.20");
  }

  [[nodiscard]] std::optional<std::string> why_without(Extension extension) const override {
    const auto needs = [&](bool is_there, const char* since) {
      return is_there
                 ? std::nullopt
                 : std::optional{fmt::format("NCCL {} has no {}; that needs {}",
                                             nccl_version_text(library_.version), name(extension), since)};
    };
    switch (extension) {
      case Extension::window_collectives: return needs(library_.register_window != nullptr, "2.27.3");
      case Extension::copy_engines:
        return needs(library_.version >= 22803 && heeds("cta_policy"), "2.28.3, and a dtest built with it");
      case Extension::kernel_choice: return needs(library_.all_reduce_config != nullptr, "2.31.2");
      case Extension::one_sided: return needs(library_.put_signal != nullptr, "2.29.2");
      case Extension::abort_and_shrink: return needs(library_.shrink != nullptr, "2.27");
      case Extension::revoke: return needs(library_.revoke != nullptr, "2.28.7");
      case Extension::grow: return needs(library_.grow != nullptr, "2.29.2");
      case Extension::suspend:
        if (const std::string off = environment("NCCL_DISABLE_MEM_MANAGER"); !off.empty() && off != "0")
          return "NCCL_DISABLE_MEM_MANAGER leaves NCCL without suspend and resume";
        return needs(library_.suspend != nullptr, "2.29.7");
      case Extension::scalable_start: return needs(library_.init_scalable != nullptr, "2.23.4");
      case Extension::in_place_all_to_all:
      case Extension::uneven_all_gather:
      case Extension::uneven_reduce_scatter:
      case Extension::scans: return Backend::why_without(extension);
      case Extension::device_scalar:
      case Extension::cliques: break;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call, int /*ranks*/,
                                                           const CommSetup& setup) const override {
    if (auto reason = why_impossible(call, setup)) return reason;
    const Format format = format_of(call.dtype);
    if (!format.is_float && format.bytes == 2) return "NCCL has no 16-bit integers";
    if (!format.is_float || format.bytes > 1) return std::nullopt;
    if (is_rccl()) return "RCCL's float8 has another encoding (FNUZ) on most GPUs";
    if (library_.version < float8_version) return too_old("float8", "2.24");
    if (compute_capability_ < hopper && reduces(call.collective)) {
      return fmt::format("float8 reductions need compute capability 9.0, and a GPU here has {}.{}",
                         compute_capability_ / 10, compute_capability_ % 10);
    }
    return std::nullopt;
  }

  /// A switch may do the arithmetic, and NVIDIA does not say what it makes of subnormals or NaN.
  [[nodiscard]] Semantics semantics(const Call& call, int ranks) const override {
    const bool in_switch = compute_capability_ >= hopper && ranks > 1 && nvls_reduces(call);
    return {.keeps_subnormals = !in_switch, .nan_loses_min_max = !in_switch};
  }

  [[nodiscard]] Semantics semantics_on(const std::vector<Path>& paths, const Call& call,
                                       int ranks) const override {
    const bool on_gpus_alone = std::ranges::all_of(paths, [](const Path& path) {
      const std::string algorithm = lower_case(path.algorithm);
      return algorithm == "ring" || algorithm == "tree" || algorithm == "pat";
    });
    return on_gpus_alone ? Semantics{.nan_loses_min_max = true} : semantics(call, ranks);
  }

  [[nodiscard]] Memory allocate_registrable(std::size_t bytes) override { return library_.allocate(bytes); }

  [[nodiscard]] bool reports_paths() const override { return true; }
  [[nodiscard]] Observations observe() override { return library_.observe(); }
  void pause_reporting(bool paused) override { library_.log.pause(paused); }
  [[nodiscard]] std::string blind_spot() const override { return library_.log.blind_spot(); }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) override {
    return connect_nccl(members, setup, library_);
  }

  [[nodiscard]] std::unique_ptr<Communicator> grow(Communicator* old, MPI_Comm members,
                                                   const CommSetup& setup) override {
    return grow_nccl(old, members, setup, library_);
  }
  [[nodiscard]] std::vector<std::unique_ptr<Communicator>> connect_clique(
      const CliqueSetup& clique) override {
    return connect_nccl_clique(clique, library_);
  }
  void finalize_clique(const std::vector<std::unique_ptr<Communicator>>& clique) override {
    begin_group();
    try {
      for (const auto& communicator : clique) static_cast<NcclCommunicator&>(*communicator).finalize();
    } catch (...) {
      end_groups(*this, 1);
      throw;
    }
    check_nccl(ncclGroupEnd(), "ncclCommFinalize");
  }

  void begin_group() override { check_nccl(ncclGroupStart(), "ncclGroupStart"); }
  void end_group() override { library_.check_operation(ncclGroupEnd(), "ncclGroupEnd"); }

 private:
  [[nodiscard]] std::optional<std::string> too_old(const char* what, const char* since) const {
    return fmt::format("{} needs NCCL {}, and {} is loaded", what, since,
                       nccl_version_text(library_.version));
  }

  NcclLibrary library_;
  int compute_capability_;
  std::map<std::string, std::string> settings_;
};

}  // namespace

std::optional<BackendEntry> nccl_entry() {
  return BackendEntry{"nccl", std::string{gpu_vendor.platform}, [](Platform&, const BackendSetup& setup) {
                        if (setup.shared_devices) pose_as_separate_hosts(setup);
                        return std::make_unique<NcclBackend>(setup);
                      }};
}

}  // namespace dtest
