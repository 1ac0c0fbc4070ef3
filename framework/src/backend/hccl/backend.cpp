// HCCL on Ascend. This folder uses dtest's public headers alone.
#include <algorithm>
#include <utility>

#include <dtest/runtime.hpp>

#include "acl.hpp"
#include "start.hpp"

namespace dtest::ascend {
namespace {

/// The messages of an open group. HCCL starts them together only as a batch, of one communicator and one
/// stream.
struct Batch {
  HcclComm comm;
  aclrtStream stream;
  std::vector<HcclSendRecvItem> items = {};
};

struct Process {
  Runtime& runtime;
  std::vector<Batch> batches = {};
};

class HcclCommunicator final : public Communicator {
 public:
  HcclCommunicator(MPI_Comm members, const CommSetup& setup, Process& process)
      : comm_(start_hccl(members, setup.options)), process_(process) {
    check_hccl(HcclGetRankId(comm_, &rank_), "HcclGetRankId");
    check_hccl(HcclGetRankSize(comm_, &size_), "HcclGetRankSize");
  }
  /// HCCL has no abort. A call that is stuck stays so, and the wait for the device after the case ends the
  /// run as a hang.
  ~HcclCommunicator() override {
    try {
      if (comm_ != nullptr && process_.runtime.is_idle()) HcclCommDestroy(comm_);
    } catch (const Error&) {
      // ignored: that wait reports the device's error too
    }
  }

  [[nodiscard]] int rank() const override { return static_cast<int>(rank_); }
  [[nodiscard]] int size() const override { return static_cast<int>(size_); }
  [[nodiscard]] void* native() const override { return comm_; }

  void start(const Operation& operation) override {
    if (!operation.grouped || !traits_of(operation.call.collective).is_pairwise())
      return issue(operation, comm_, rank());
    if (operation.call.count == 0) return;
    std::vector<Batch>& batches = process_.batches;
    auto batch = std::ranges::find_if(
        batches, [&](const Batch& each) { return each.comm == comm_ && each.stream == operation.stream; });
    if (batch == batches.end()) batch = batches.insert(batch, {comm_, operation.stream});
    batch->items.push_back(as_item(operation));
  }

  [[nodiscard]] bool test() override {
    HcclResult error = HCCL_SUCCESS;
    check_hccl(HcclGetCommAsyncError(comm_, &error), "HcclGetCommAsyncError");
    check_hccl(error, "a call of HCCL");
    return true;
  }

  [[nodiscard]] std::unique_ptr<Communicator> split(int colour, int /*key*/, MPI_Comm members,
                                                    const CommSetup& setup) override {
    return colour < 0 ? nullptr : std::make_unique<HcclCommunicator>(members, setup, process_);
  }
  [[nodiscard]] std::unique_ptr<Communicator> shrink(const std::vector<int>& /*excluded*/,
                                                     MPI_Comm /*members*/,
                                                     const CommSetup& /*setup*/) override {
    throw Error("HCCL cannot shrink a communicator");
  }

  void close() override { check_hccl(HcclCommDestroy(std::exchange(comm_, nullptr)), "HcclCommDestroy"); }

 private:
  HcclComm comm_;
  Process& process_;
  std::uint32_t rank_ = 0;
  std::uint32_t size_ = 0;
};

class HcclBackend final : public Backend {
 public:
  HcclBackend(Platform& platform, const BackendSetup& setup) : process_{dynamic_cast<Runtime&>(platform)} {
    if (setup.shared_devices) throw Error("HCCL needs a device for each rank");
  }

  /// HCCL has no call that gives its version, and comes with the runtime.
  [[nodiscard]] Library library() const override {
    return {"HCCL", 0, "HCCL with ACL " + process_.runtime.versions().at("acl")};
  }

  [[nodiscard]] bool heeds(std::string_view option) const override {
    return std::ranges::count(hccl_option_keys(), option, &CommOptionKey::name) > 0;
  }
  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call, int /*ranks*/,
                                                           const CommSetup& /*setup*/) const override {
    return why_not_in_hccl(call);
  }
  [[nodiscard]] std::optional<std::string> why_lacking(Feature feature) const override {
    return feature == Feature::shrink ? "HCCL cannot shrink a communicator"
                                      : "dtest does not register buffers with HCCL";
  }
  [[nodiscard]] std::optional<std::string> why_without(Extension extension) const override {
    if (extension == Extension::uneven_all_gather || extension == Extension::uneven_reduce_scatter)
      return "dtest does not call HCCL's " + std::string{name(extension)};
    return Backend::why_without(extension);
  }
  /// Huawei does not say what becomes of subnormals.
  [[nodiscard]] Semantics semantics(const Call& /*call*/, int /*ranks*/) const override {
    return {.keeps_subnormals = false};
  }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) override {
    return std::make_unique<HcclCommunicator>(members, setup, process_);
  }

  void begin_group() override { ++depth_; }
  void end_group() override {
    if (--depth_ > 0) return;
    for (Batch& batch : std::exchange(process_.batches, {}))
      check_hccl(HcclBatchSendRecv(batch.items.data(), static_cast<std::uint32_t>(batch.items.size()),
                                   batch.comm, batch.stream),
                 "HcclBatchSendRecv");
  }

 private:
  Process process_;
  int depth_ = 0;
};

[[maybe_unused]] const bool has_backend =
    register_backend({"hccl", "ascend",
                      [](Platform& platform, const BackendSetup& setup) {
                        return std::make_unique<HcclBackend>(platform, setup);
                      },
                      hccl_option_keys()});

}  // namespace
}  // namespace dtest::ascend
