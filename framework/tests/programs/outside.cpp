// A platform, a backend and a fixture as a user would write them, on the public headers alone.
#include <cstdlib>
#include <cstring>

#include <dtest/backend.hpp>
#include <dtest/dtest.hpp>
#include <dtest/runtime.hpp>

namespace {

using namespace dtest;

/// The toy's addresses have a high bit set, so code that touched its memory directly would crash.
void* flipped(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 62);
}

class Toy final : public Runtime {
 public:
  [[nodiscard]] std::string_view name() const override { return "toy"; }
  [[nodiscard]] std::string_view visibility_variable() const override { return ""; }
  [[nodiscard]] int device_count() const override { return 4; }
  [[nodiscard]] DeviceProperties properties(int device) const override {
    return {"Toy 1", "toy-" + std::to_string(device)};
  }
  [[nodiscard]] int current_device() const override { return device_; }
  void select_device(int device) override { device_ = device; }
  void synchronize() override {}
  [[nodiscard]] std::size_t available_memory() const override { return std::size_t{1} << 30; }

  void bind(int device, int /*neighbours*/) override {
    select_device(device);
    use_allocator([](std::size_t bytes) { return flipped(std::aligned_alloc(256, bytes)); },
                  [](void* block) { std::free(flipped(block)); });
  }

  void copy_to_device(void* device, const void* host, std::size_t bytes) override {
    std::memcpy(flipped(device), host, bytes);
  }
  void copy_to_host(void* host, const void* device, std::size_t bytes) override {
    std::memcpy(host, flipped(device), bytes);
  }
  void queue_copy(void* to, const void* from, std::size_t bytes, int /*stream*/) override {
    std::memcpy(flipped(to), flipped(from), bytes);
  }

 private:
  int device_ = 0;
};

/// It has only the all-gather. With TOY_SPILLS set, rank 1 writes one byte too many.
class ToyCommunicator final : public Communicator {
 public:
  explicit ToyCommunicator(MPI_Comm members) {
    MPI_Comm_dup(members, &comm_);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void start(const Operation& operation) override {
    const auto bytes = static_cast<int>(operation.input.bytes());
    auto* const output = static_cast<char*>(flipped(operation.output.data));
    MPI_Allgather(operation.in_place ? MPI_IN_PLACE : flipped(operation.input.data), bytes, MPI_BYTE, output,
                  bytes, MPI_BYTE, comm_);
    if (rank_ == 1 && std::getenv("TOY_SPILLS") != nullptr) output[operation.output.bytes()] = 0;
  }

  [[nodiscard]] bool test() override { return true; }
  std::unique_ptr<Communicator> split(int /*colour*/, int /*key*/, MPI_Comm members,
                                      const CommSetup& /*setup*/) override {
    return members == MPI_COMM_NULL ? nullptr : std::make_unique<ToyCommunicator>(members);
  }
  std::unique_ptr<Communicator> shrink(const std::vector<int>& /*excluded*/, MPI_Comm members,
                                       const CommSetup& /*setup*/) override {
    return std::make_unique<ToyCommunicator>(members);
  }
  void close() override { MPI_Comm_free(&comm_); }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

class ToyBackend final : public Backend {
 public:
  [[nodiscard]] Library library() const override { return {"Toy", 10000, "Toy 1.0"}; }
  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call, int /*ranks*/,
                                                           const CommSetup& /*setup*/) const override {
    return call.collective == Collective::all_gather ? std::nullopt : std::optional{"it only gathers"};
  }
  [[nodiscard]] std::optional<std::string> why_lacking(Feature /*feature*/) const override {
    return "it only gathers";
  }
  std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& /*setup*/) override {
    return std::make_unique<ToyCommunicator>(members);
  }
};

[[maybe_unused]] const bool has_platform = register_platform({"toy", [] { return std::make_unique<Toy>(); }});
[[maybe_unused]] const bool has_backend = register_backend(
    {"toy", "toy", [](Platform&, const BackendSetup&) { return std::make_unique<ToyBackend>(); }});

/// Fails the case unless the World makes so many calls while it lives.
class ExpectCalls {
 public:
  explicit ExpectCalls(int calls, Place place = Place{}) : left_(calls), place_(place) {}
  ExpectCalls(const ExpectCalls&) = delete;
  ExpectCalls& operator=(const ExpectCalls&) = delete;
  ~ExpectCalls() {
    if (left_ != 0 && !handle_.is_unwinding()) handle_.fail(std::to_string(left_) + " calls too few", place_);
  }

 private:
  int left_;
  Place place_;
  CaseHandle handle_{current_world()};
  std::shared_ptr<void> observation_ = handle_.observe({.on_start = [this] { --left_; }});
};

TEST_SUITE("toy") {
  DTEST_SWEEP("gathers", counts(0, 1, 1021) * edge_layouts) {
    const ExpectCalls one{1};
    Trial trial{world, AllGather{Dtype::float16, std::get<0>(point)}, Pattern::exact, std::get<1>(point)};
    trial.run();
    trial.verify();
  }

  DTEST_CASE("has poison") {
    CHECK(world.download(world.allocate<std::uint16_t>(2)) == std::vector<std::uint16_t>{0x7fff, 0x7fff});
  }
}

TEST_SUITE("lazy") {
  DTEST_CASE("makes no call") { const ExpectCalls two{2}; }
}

}  // namespace
