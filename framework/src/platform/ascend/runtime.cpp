// Huawei's Ascend, on dtest's public headers alone. There is no device compiler, so dtest makes and checks
// its data on the host.
#include <acl/acl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <thread>

#include <dtest/runtime.hpp>

#include "acl.hpp"

namespace dtest::ascend {

void check_acl(aclError result, const char* call) {
  if (result == ACL_SUCCESS) return;
  const char* const detail = aclGetRecentErrMsg();
  throw LibraryError(fmt::format("{} failed with ACL error {}{}{}", call, result,
                                 detail == nullptr ? "" : ": ", detail == nullptr ? "" : detail),
                     result);
}

namespace {

class AscendRuntime final : public Runtime {
 public:
  AscendRuntime() {
    try {
      const aclError started = aclInit(nullptr);
      if (started != ACL_ERROR_REPEAT_INITIALIZE) check_acl(started, "aclInit");
      check_acl(aclrtGetDeviceCount(&device_count_), "aclrtGetDeviceCount");
      if (device_count_ == 0)
        cause_ = "there is no Ascend device, or ASCEND_RT_VISIBLE_DEVICES hides them all";
    } catch (const LibraryError& error) {
      device_count_ = 0;
      cause_ = error.what();
    }
  }

  [[nodiscard]] std::string_view name() const override { return "ascend"; }
  [[nodiscard]] std::string_view visibility_variable() const override { return "ASCEND_RT_VISIBLE_DEVICES"; }
  [[nodiscard]] int device_count() const override { return static_cast<int>(device_count_); }
  [[nodiscard]] Unavailable why_unavailable() const override { return {cause_}; }

  [[nodiscard]] std::map<std::string, std::string> versions() const override {
    std::array<std::int32_t, 3> parts{};
    check_acl(aclrtGetVersion(parts.data(), &parts[1], &parts[2]), "aclrtGetVersion");
    return {{"acl", fmt::format("{}.{}.{}", parts[0], parts[1], parts[2])}};
  }

  [[nodiscard]] DeviceProperties properties(int device) const override {
    aclrtUuid uuid{};
    std::int64_t bytes = 0;
    check_acl(aclrtDeviceGetUuid(device, &uuid), "aclrtDeviceGetUuid");
    check_acl(
        aclrtGetDeviceInfo(static_cast<std::uint32_t>(device), ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, &bytes),
        "aclrtGetDeviceInfo");
    const char* const chip = aclrtGetSocName();
    DeviceProperties properties{chip == nullptr ? "Ascend" : chip, "NPU-", "",
                                static_cast<std::size_t>(bytes)};
    for (const char byte : uuid.bytes)
      properties.uuid += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return properties;
  }

  [[nodiscard]] int current_device() const override {
    std::int32_t device = 0;
    check_acl(aclrtGetDevice(&device), "aclrtGetDevice");
    return device;
  }
  /// ACL counts each aclrtSetDevice as one more user of the device, so this does not repeat it.
  void select_device(int device) override {
    if (std::int32_t current = 0; aclrtGetDevice(&current) != ACL_SUCCESS || current != device)
      check_acl(aclrtSetDevice(device), "aclrtSetDevice");
  }
  void synchronize() override { check_acl(aclrtSynchronizeDevice(), "aclrtSynchronizeDevice"); }

  void bind(int device, int /*neighbours*/) override {
    select_device(device_ = device);
    static_cast<void>(stream(0));
    for (Event* event : {&order_, &mark_}) *event = make_event(ACL_EVENT_SYNC);
    // ACL aligns a block to 64 bytes only.
    static constexpr std::size_t alignment = 256;
    const auto blocks = std::make_shared<std::map<void*, void*>>();
    const auto obtain = [blocks](std::size_t bytes) -> void* {
      void* block = nullptr;
      const aclError result = aclrtMalloc(&block, bytes + alignment, ACL_MEM_MALLOC_HUGE_FIRST);
      if (result == ACL_ERROR_RT_MEMORY_ALLOCATION) return nullptr;
      check_acl(result, "aclrtMalloc");
      void* const aligned =
          static_cast<std::byte*>(block) + (0 - reinterpret_cast<std::uintptr_t>(block)) % alignment;
      return blocks->emplace(aligned, block).first->first;
    };
    use_allocator(obtain, [blocks](void* aligned) { aclrtFree(blocks->extract(aligned).mapped()); });
  }

  [[nodiscard]] std::size_t available_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_acl(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total), "aclrtGetMemInfo");
    return free + memory_stats().cached;
  }

  void copy_to_device(void* device, const void* host, std::size_t bytes) override {
    copy_now(device, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  }
  void copy_to_host(void* host, const void* device, std::size_t bytes) override {
    copy_now(host, device, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  }

  [[nodiscard]] Memory allocate_pinned(std::size_t bytes) override {
    void* block = nullptr;
    check_acl(aclrtMallocHost(&block, bytes + 1), "aclrtMallocHost");
    return Memory{{block, aclrtFreeHost}};
  }

  [[nodiscard]] bool has_streams() const override { return true; }
  [[nodiscard]] void* stream(int number) override {
    while (std::ssize(streams_) <= number) {
      aclrtStream made = nullptr;
      check_acl(aclrtCreateStream(&made), "aclrtCreateStream");
      streams_.emplace_back(made, aclrtDestroyStream);
    }
    return streams_[static_cast<std::size_t>(number)].get();
  }
  void make_wait(int waiting, int awaited) override {
    record(order_, awaited);
    check_acl(aclrtStreamWaitEvent(stream(waiting), order_.get()), "aclrtStreamWaitEvent");
  }
  void queue_copy(void* to, const void* from, std::size_t bytes, int number) override {
    if (bytes > 0)
      check_acl(aclrtMemcpyAsync(to, bytes, from, bytes, ACL_MEMCPY_DEFAULT, stream(number)),
                "aclrtMemcpyAsync");
  }
  void queue_delay(double seconds, int number) override {
    const auto sleep = [](void* bits) {
      std::this_thread::sleep_for(std::chrono::duration<double>{std::bit_cast<double>(bits)});
    };
    check_acl(aclrtLaunchHostFunc(stream(number), sleep, std::bit_cast<void*>(seconds)),
              "aclrtLaunchHostFunc");
  }
  [[nodiscard]] bool is_idle() const override {
    return std::ranges::count_if(streams_, [](const Handle& each) {
             aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
             check_acl(aclrtStreamQuery(each.get(), &status), "aclrtStreamQuery");
             return status != ACL_STREAM_STATUS_COMPLETE;
           }) == 0;
  }

  void start_clock() override { record(stopwatch(0), 0); }
  void stop_clock() override { record(stopwatch(1), 0); }
  [[nodiscard]] double clock_microseconds() const override { return microseconds_after(0); }
  void mark_lap() override { record(stopwatch(first_lap + laps_++), 0); }
  [[nodiscard]] std::vector<double> take_laps() override {
    std::vector<double> times;
    for (std::size_t lap = 1; lap < laps_; ++lap) times.push_back(microseconds_after(first_lap + lap - 1));
    laps_ = 0;
    return times;
  }

  void mark_collective(int number) override {
    record(mark_, number);
    is_marked_ = true;
  }
  [[nodiscard]] bool is_behind() const override {
    aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_COMPLETE;
    return is_marked_ && aclrtSetDevice(device_) == ACL_SUCCESS &&
           aclrtQueryEventStatus(mark_.get(), &status) == ACL_SUCCESS &&
           status == ACL_EVENT_RECORDED_STATUS_NOT_READY;
  }

 private:
  using Handle = std::shared_ptr<void>;
  using Event = Handle;
  static constexpr std::size_t first_lap = 2;  ///< Among the timed events, after the stopwatch's two.

  /// Only an event of this kind can be recorded again without a reset.
  static Event make_event(std::uint32_t flag) {
    aclrtEvent event = nullptr;
    check_acl(aclrtCreateEventExWithFlag(&event, flag), "aclrtCreateEventExWithFlag");
    return {event, aclrtDestroyEvent};
  }
  void record(const Event& event, int number) {
    check_acl(aclrtRecordEvent(event.get(), stream(number)), "aclrtRecordEvent");
  }

  const Event& stopwatch(std::size_t number) {
    while (timed_.size() <= number) timed_.push_back(make_event(ACL_EVENT_TIME_LINE));
    return timed_[number];
  }
  [[nodiscard]] double microseconds_after(std::size_t number) const {
    float milliseconds = 0;
    check_acl(aclrtEventElapsedTime(&milliseconds, timed_.at(number).get(), timed_.at(number + 1).get()),
              "aclrtEventElapsedTime");
    return 1e3 * static_cast<double>(milliseconds);
  }

  /// ACL's blocking copy waits for no stream, and dtest's copies must follow its own work.
  void copy_now(void* to, const void* from, std::size_t bytes, aclrtMemcpyKind kind) {
    const DeviceGuard guard{*this, device_};
    check_acl(aclrtSynchronizeStream(stream(0)), "aclrtSynchronizeStream");
    if (bytes > 0) check_acl(aclrtMemcpy(to, bytes, from, bytes, kind), "aclrtMemcpy");
  }

  std::uint32_t device_count_ = 0;
  std::string cause_;
  int device_ = 0;
  std::vector<Handle> streams_;
  Event order_;
  Event mark_;
  std::vector<Event> timed_;
  std::size_t laps_ = 0;
  std::atomic<bool> is_marked_ = false;
};

[[maybe_unused]] const bool has_platform =
    register_platform({"ascend", [] { return std::make_unique<AscendRuntime>(); }});

}  // namespace
}  // namespace dtest::ascend
