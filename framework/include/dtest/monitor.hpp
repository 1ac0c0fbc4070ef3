// What ran on this rank: communication calls, kernels and copies. docs/reference/api.md is the guide.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <dtest/calls.hpp>

namespace dtest {

class World;

enum class ActivityKind : std::uint8_t { communication, kernel, copy };

/// Its texts last as long as the process. Times are nanoseconds of std::chrono::steady_clock.
struct ActivityRecord {
  ActivityKind kind = ActivityKind::communication;
  std::string_view name;  ///< "all_reduce", a kernel's name, or "copy to device"
  std::int64_t start = 0;
  std::int64_t end = 0;
  /// Whether the device took the times. Otherwise they tell when the host made the call and saw it end.
  bool device_times = false;
  int device = 0;
  int stream = 0;  ///< As for `World::use_stream`. Other streams count from 100, and an unknown one is -1.
  std::uint64_t correlation = 0;  ///< The same for all that was launched together: calls and their kernels.
  std::size_t bytes = 0;          ///< Of a copy.

  // For communication.
  std::int64_t issued = 0;  ///< When the host made the call.
  Call call;
  std::string_view communicator;
  std::string_view algorithm;  ///< As for --algo; empty if unknown, as is `protocol`.
  std::string_view protocol;
  bool abandoned = false;  ///< It failed, or the rank was released from it.
  bool direct = false;     ///< The test called NCCL itself. NCCL does not tell the op.
  bool captured = false;   ///< A direct call that went into a graph, whose launches give no such record.
};

struct MonitorOptions {
  /// Gets each record, on the monitor's own thread. The monitor then keeps none.
  std::function<void(const ActivityRecord&)> callback = {};
  bool kernels = true;           ///< Whether to record kernels and copies, which also gives device times.
  std::size_t capacity = 65536;  ///< Of the queue, in records.
  bool may_drop = false;         ///< Otherwise `stop` throws if a record was dropped.
};

namespace detail {
class Watch;
}

/// Records from its construction until `stop`, its destruction or the end of the case. It involves no other
/// rank. Start and stop it on the test's thread, outside any group, queue or capture: both wait for the
/// device.
class ActivityMonitor {
 public:
  explicit ActivityMonitor(World& world, MonitorOptions options = {}, Place place = Place{});
  ActivityMonitor(const ActivityMonitor&) = delete;
  ActivityMonitor& operator=(const ActivityMonitor&) = delete;
  /// What `stop` would throw fails the case instead.
  ~ActivityMonitor();

  /// Delivers every record before it returns, and throws what the callback threw. A second call does nothing.
  void stop();

  // These throw Error before `stop`, and with a callback. Calls are in the order in which they were made.
  [[nodiscard]] const std::vector<ActivityRecord>& records() const;
  [[nodiscard]] std::vector<ActivityRecord> records(ActivityKind kind) const;
  [[nodiscard]] std::vector<ActivityRecord> records(Collective collective) const;

  [[nodiscard]] std::uint64_t dropped() const;
  /// Empty if kernels and copies are recorded.
  [[nodiscard]] const std::string& why_no_kernels() const;
  /// Whether NCCL has loaded the plugin of --nccl-profiler.
  [[nodiscard]] bool has_nccl_profiler() const;

 private:
  std::unique_ptr<detail::Watch> watch_;
};

}  // namespace dtest
