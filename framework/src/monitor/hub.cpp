#include "monitor/hub.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace dtest::monitor {
namespace {

// Once this many records are held, further calls keep the host's times.
constexpr std::size_t most_held_calls = 16384;
constexpr std::size_t most_held_work = 65536;
constexpr std::size_t calls_between_reliefs = 1024;

struct Hub {
  std::mutex mutex;
  std::vector<Tap*> taps;
  std::vector<std::pair<ActivityRecord, Launches>> held;
  std::vector<ActivityRecord> work;
  std::atomic<std::size_t> held_since_relief = 0;
  int kernel_taps = 0;  ///< Only the test's thread changes it.

  /// Queues the record in the taps with kernels, or in those without, for which no call is held back.
  void deliver(const ActivityRecord& record, bool with_kernels = true) const {
    for (Tap* tap : taps) {
      if (tap->has_kernels() == with_kernels) tap->queue.push(record);
    }
  }

  void release(bool all) {
    if (kernel_taps == 0) return;
    device_tracer.flush(all);
    const std::scoped_lock lock{mutex};
    std::ranges::sort(work, {}, &ActivityRecord::correlation);
    std::erase_if(held, [&](auto& entry) {
      const bool is_ready = attach_device_times(entry.first, entry.second, work) || all;
      if (is_ready) deliver(entry.first);
      return is_ready;
    });
    work.clear();
    held_since_relief = 0;
  }
};

/// Never destroyed, as the threads of CUPTI and NCCL outlive statics.
Hub& hub() {
  static auto& instance = *new Hub;
  return instance;
}

}  // namespace

std::string_view intern(std::string_view text) {
  static auto& mutex = *new std::mutex;
  static auto& texts = *new std::set<std::string, std::less<>>;
  const std::scoped_lock lock{mutex};
  const auto found = texts.find(text);
  return found != texts.end() ? *found : *texts.emplace(text).first;
}

std::uint64_t next_correlation() {
  static std::atomic<std::uint64_t> latest = std::uint64_t{1} << 32;
  return ++latest;
}

bool attach_device_times(ActivityRecord& call, Launches launches, std::span<const ActivityRecord> work) {
  const std::span launched{std::ranges::lower_bound(work, launches.first, {}, &ActivityRecord::correlation),
                           std::ranges::upper_bound(work, launches.last, {}, &ActivityRecord::correlation)};
  const auto is_nccl = [](const ActivityRecord& each) { return each.name.starts_with("nccl"); };
  // With one rank, NCCL queues a plain copy or kernel. In a graph, those cannot be told from the test's.
  const bool by_name = launches.is_graph || std::ranges::any_of(launched, is_nccl);
  for (const ActivityRecord& each : launched) {
    if (by_name ? !is_nccl(each) : each.stream != call.stream) continue;
    const bool is_first = !std::exchange(call.device_times, true);
    call.start = is_first ? each.start : std::min(call.start, each.start);
    call.end = is_first ? each.end : std::max(call.end, each.end);
    if (is_first) call.correlation = each.correlation;
  }
  return call.device_times;
}

void publish_call(const ActivityRecord& call, Launches launches) {
  Hub& state = hub();
  const std::scoped_lock lock{state.mutex};
  state.deliver(call, false);
  if (launches.first == 0 || state.kernel_taps == 0 || state.held.size() == most_held_calls)
    return state.deliver(call);
  state.held.emplace_back(call, launches);
  ++state.held_since_relief;
}

void publish_work(const ActivityRecord& work) {
  Hub& state = hub();
  const std::scoped_lock lock{state.mutex};
  if (state.work.size() < most_held_work) state.work.push_back(work);
  state.deliver(work);
}

void count_lost_call() {
  const std::scoped_lock lock{hub().mutex};
  for (Tap* tap : hub().taps) tap->queue.add_dropped(1);
}

void count_lost_work(std::uint64_t count) {
  const std::scoped_lock lock{hub().mutex};
  for (Tap* tap : hub().taps) {
    if (tap->has_kernels()) tap->queue.add_dropped(count);
  }
}

void relieve() {
  if (hub().held_since_relief >= calls_between_reliefs) hub().release(false);
}

void flush() {
  if (call_profiler != nullptr) call_profiler->flush();
  hub().release(true);
}

Tap::Tap(std::size_t capacity, bool wants_kernels) : queue(capacity) {
  Hub& state = hub();
  flush();  // Earlier records must not reach this tap.
  if (wants_kernels && state.kernel_taps == 0) trouble_ = device_tracer.start();
  has_kernels_ = wants_kernels && trouble_.empty();
  const std::scoped_lock lock{state.mutex};
  if (has_kernels_) {
    ++state.kernel_taps;
    state.held.reserve(most_held_calls);
    state.work.reserve(most_held_work);
  }
  state.taps.push_back(this);
  ++open_taps;
}

void Tap::close() {
  if (!std::exchange(open_, false)) return;
  Hub& state = hub();
  flush();
  if (has_kernels_ && state.kernel_taps == 1) device_tracer.stop();
  const std::scoped_lock lock{state.mutex};
  if (has_kernels_ && --state.kernel_taps == 0) {
    // Another thread's direct call may have come since the flush.
    for (const auto& entry : state.held) state.deliver(entry.first);
    state.held.clear();
  }
  std::erase(state.taps, this);
  --open_taps;
  queue.close();
}

}  // namespace dtest::monitor
