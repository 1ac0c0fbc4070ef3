#include <algorithm>
#include <optional>
#include <thread>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/text.hpp"
#include "world/monitoring/call_records.hpp"
#include "world/team.hpp"

namespace dtest {
namespace detail {
namespace {

constexpr std::size_t most_kept = std::size_t{1} << 20;
constexpr std::size_t most_capacity = std::size_t{1} << 24;
constexpr std::chrono::milliseconds latency{10};

std::vector<Watch*> running;

void wait_for_device(const CaseContext& context) {
  Services& services = context.services;
  if (!services.runtime.has_streams()) return;
  const ActivityScope activity{services.recorder, Activity::device};
  const DeviceGuard guard{services.runtime, services.device};
  services.runtime.synchronize();
}

}  // namespace

class Watch {
 public:
  Watch(CaseContext& context, MonitorOptions given, Place where)
      : options(std::move(given)), place(where), context_(&context) {
    if (options.capacity < 1 || options.capacity > most_capacity)
      refuse(fmt::format("the capacity {} is not between 1 and {}", options.capacity, most_capacity));
    context.require_own_thread(place);
    context.dispatcher.require_outside("starting a monitor");
    if (context.proceed()) wait_for_device(context);
    const bool has_device = context.services.runtime.has_streams();
    tap.emplace(options.capacity, options.kernels && has_device);
    why_no_kernels = !has_device        ? "there is no GPU"
                     : !options.kernels ? "the monitor was not asked for them"
                                        : tap->trouble();
    if (!tap->trouble().empty())
      context.services.recorder.add_note("kernels and copies are not recorded: " + why_no_kernels);
    running.reserve(running.size() + 1);
    consumer_ = std::thread{[this] { consume(); }};
    running.push_back(this);
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  ~Watch() {
    // Whatever is ending the case may have left the device stuck, and says more than its fallout here.
    if (is_running() && !context_->is_over() && !context_->is_unwinding()) stop_or_fail(*context_);
    finish();
  }

  [[nodiscard]] bool is_running() const { return context_ != nullptr; }

  void stop() {
    if (std::this_thread::get_id() != owner_) refuse("it was stopped on another thread than the test's own");
    if (!is_running()) return;
    context_->dispatcher.require_outside("stopping a monitor");
    if (!context_->is_over()) wait_for_device(*context_);
    finish();
    if (failure_) std::rethrow_exception(failure_);
    if (const u64 dropped = tap->queue.dropped(); dropped > 0 && !options.may_drop) {
      refuse(fmt::format(
          "it dropped {}, as its queue of {}, its list or CUPTI had no room; may_drop allows that",
          counted(dropped, "record"), options.capacity));
    }
  }

  /// What the callback refers to may be gone.
  void cut_off() {
    deaf_ = true;
    finish();
  }

  [[noreturn]] void refuse(const std::string& why) const { throw Error(introduce(why)); }

  const MonitorOptions options;
  const Place place;
  std::optional<monitor::Tap> tap;
  std::string why_no_kernels;
  std::vector<ActivityRecord> kept;

 private:
  [[nodiscard]] std::string introduce(const std::string& what) const {
    return fmt::format("the monitor at {}: {}", describe(place), what);
  }

  void stop_or_fail(CaseContext& context) {
    const auto fail = [&](const std::string& why) { context.add(finding_at(place, Kind::exception, why)); };
    try {
      stop();
    } catch (const std::exception& error) {
      fail(!is_running() && failure_ ? introduce("its callback threw ") + error.what() : error.what());
    } catch (...) {
      fail(introduce("its callback threw something that is no std::exception"));
    }
  }

  void consume() {
    std::vector<ActivityRecord> batch;
    for (bool more = true; more;) {
      more = tap->queue.take(batch, latency);
      const auto refused = std::ranges::count_if(batch, [this](const auto& each) { return !deliver(each); });
      tap->queue.add_dropped(static_cast<u64>(refused));
    }
  }

  bool deliver(const ActivityRecord& record) {
    if (failure_ || (options.callback ? deaf_.load() : kept.size() == most_kept)) return false;
    try {
      options.callback ? options.callback(record) : keep(record);
    } catch (...) {
      failure_ = std::current_exception();
    }
    return true;
  }

  /// In few and large steps, as touching new pages is most of what a record costs.
  void keep(const ActivityRecord& record) {
    if (kept.size() == kept.capacity()) kept.reserve(std::max<std::size_t>(16, 16 * kept.size()));
    kept.push_back(record);
  }

  void finish() {
    if (std::exchange(context_, nullptr) == nullptr) return;
    std::erase(running, this);
    tap->close();
    consumer_.join();
    const auto time_of = [](const ActivityRecord& record) {
      return record.kind == ActivityKind::communication ? record.issued : record.start;
    };
    if (!std::ranges::is_sorted(kept, {}, time_of)) std::ranges::stable_sort(kept, {}, time_of);
  }

  CaseContext* context_;
  const std::thread::id owner_ = std::this_thread::get_id();
  std::exception_ptr failure_;
  std::atomic<bool> deaf_ = false;
  std::thread consumer_;
};

void stop_monitors() {
  while (!running.empty()) running.back()->cut_off();
}

}  // namespace detail

ActivityMonitor::ActivityMonitor(World& world, MonitorOptions options, Place place)
    : watch_(std::make_unique<detail::Watch>(detail::Team::of(world).context, std::move(options), place)) {}

ActivityMonitor::~ActivityMonitor() = default;

void ActivityMonitor::stop() { watch_->stop(); }

const std::vector<ActivityRecord>& ActivityMonitor::records() const {
  if (watch_->options.callback) watch_->refuse("it has a callback, and keeps no records");
  if (watch_->is_running()) watch_->refuse("its records were read before stop()");
  return watch_->kept;
}

std::vector<ActivityRecord> ActivityMonitor::records(ActivityKind kind) const {
  std::vector<ActivityRecord> some;
  std::ranges::copy_if(records(), std::back_inserter(some),
                       [&](const ActivityRecord& record) { return record.kind == kind; });
  return some;
}

std::vector<ActivityRecord> ActivityMonitor::records(Collective collective) const {
  std::vector<ActivityRecord> some = records(ActivityKind::communication);
  std::erase_if(some, [&](const ActivityRecord& record) { return record.call.collective != collective; });
  return some;
}

std::uint64_t ActivityMonitor::dropped() const { return watch_->tap->queue.dropped(); }
const std::string& ActivityMonitor::why_no_kernels() const { return watch_->why_no_kernels; }
bool ActivityMonitor::has_nccl_profiler() const {
  return monitor::call_profiler != nullptr && monitor::call_profiler->is_live();
}

}  // namespace dtest
