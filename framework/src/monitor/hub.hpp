// Takes records from their sources to the queue of everyone who listens. There is one for the process, as
// CUPTI and NCCL's profiler are process-wide.
#pragma once

#include <atomic>
#include <span>

#include "monitor/queue.hpp"
#include "monitor/sources.hpp"

namespace dtest::monitor {

inline std::atomic<int> open_taps = 0;
inline bool is_on() { return open_taps.load(std::memory_order_relaxed) > 0; }

inline std::int64_t now() {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

/// A copy that lasts as long as the process.
std::string_view intern(std::string_view text);

/// A new correlation id, above all of CUPTI's.
std::uint64_t next_correlation();

/// Gives a call the times and the correlation id of its part of `work`, which is sorted by that id. False if
/// it has none.
bool attach_device_times(ActivityRecord& call, Launches launches, std::span<const ActivityRecord> work);

// For any thread.
/// A call that launched something is held back until CUPTI has told its times.
void publish_call(const ActivityRecord& call, Launches launches = {});
void publish_work(const ActivityRecord& work);
void count_lost_call();
void count_lost_work(std::uint64_t count);

// The rest is for the test's thread.
/// Passes on the calls that are held back, once there are many. dtest's streams must be idle.
void relieve();
/// Passes on everything. Device work that has not ended counts as dropped.
void flush();

/// Receives the records from its construction until `close`.
class Tap {
 public:
  Tap(std::size_t capacity, bool wants_kernels);
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap() { close(); }

  /// Flushes first, and closes the queue.
  void close();

  [[nodiscard]] bool has_kernels() const { return has_kernels_; }
  /// Why the tap has no kernels though it wanted them; otherwise empty.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  RecordQueue queue;

 private:
  std::string trouble_;
  bool has_kernels_ = false;
  bool open_ = true;
};

}  // namespace dtest::monitor
