// Links only to what NCCL 2.18 has, and asks the loaded library for its version before using more.
#include <cstdlib>
#include <optional>

#include <fmt/format.h>

#include "backend/nccl/nccl_communicator.hpp"
#include "core/errors.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace dtest {
namespace {

constexpr int oldest_version = 21800;
constexpr int float8_version = 22400;
constexpr int hopper = 90;

std::string version_text(int version) {
  // Up to 2.8 the code had one digit less.
  const int major = version < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", version / major, version % major / 100, version % 100);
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
  NcclBackend(CudaRuntime& runtime, const BackendSetup& setup)
      : runtime_(runtime), compute_capability_(setup.compute_capability) {
    if (setup.shared_devices) pose_as_separate_hosts(setup);
    check_nccl(ncclGetVersion(&version_), "ncclGetVersion");
    if (version_ < oldest_version) {
      throw UsageError(
          fmt::format("NCCL {} is loaded, and dtest needs 2.18 or newer", version_text(version_)));
    }
  }

  [[nodiscard]] Library library() const override { return {"NCCL", version_, version_text(version_)}; }

  [[nodiscard]] std::vector<std::string> modes() const override {
    // This variable overrides every communicator's configuration, so the other mode would not be real.
    const std::string forced = environment("NCCL_COMM_BLOCKING");
    if (forced == "0") return {"nonblocking"};
    if (forced == "1") return {"blocking"};
    return {"blocking", "nonblocking"};
  }

  [[nodiscard]] std::optional<std::string> why_unsupported(const AllReduce& call) const override {
    const Format format = format_of(call.dtype);
    if (!format.is_float && format.bytes == 2) return "NCCL has no 16-bit integers";
    if (!format.is_float || format.bytes > 1) return std::nullopt;
    if (version_ < float8_version) {
      return fmt::format("float8 needs NCCL 2.24, and {} is loaded", version_text(version_));
    }
    if (compute_capability_ < hopper) {
      return fmt::format("float8 reductions need compute capability 9.0, and a GPU here has {}.{}",
                         compute_capability_ / 10, compute_capability_ % 10);
    }
    return std::nullopt;
  }

  /// An NVLink switch (NVLS) may do the arithmetic, and NVIDIA does not say what it makes of subnormals
  /// or NaN. It takes sums of 16 bits and more, and min and max of 16 bits.
  [[nodiscard]] Semantics semantics(const AllReduce& call, int ranks) const override {
    const std::size_t bytes = size_of(call.dtype);
    const bool compares = call.op == Op::min || call.op == Op::max;
    const bool in_switch = compute_capability_ >= hopper && ranks > 1 &&
                           (compares ? bytes == 2 : call.op == Op::sum && bytes > 1);
    return {.keeps_subnormals = !in_switch, .nan_loses_min_max = !in_switch};
  }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm group, std::size_t mode) override {
    return connect_nccl(group, modes().at(mode) == "blocking", runtime_);
  }

 private:
  CudaRuntime& runtime_;
  int compute_capability_;
  int version_ = 0;
};

}  // namespace

std::optional<BackendKit> nccl_kit() {
  return BackendKit{"nccl", [] { return std::make_unique<CudaRuntime>(); },
                    [](Runtime& runtime, const BackendSetup& setup) {
                      return std::make_unique<NcclBackend>(dynamic_cast<CudaRuntime&>(runtime), setup);
                    }};
}

}  // namespace dtest
