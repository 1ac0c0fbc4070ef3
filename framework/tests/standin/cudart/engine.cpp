#include "cudart/engine.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "common/wait.hpp"
#include "cudart/status.hpp"

namespace standin {

struct Stream {
  struct Work {
    Step step;
    std::vector<Ticket> after;
    Clock::time_point enqueued;
    std::uint64_t serial;  // Across all streams.
  };

  int device = 0;
  bool blocking = false;
  std::atomic<int> claims = 0;

  // Guarded by Engine::mutex. Positions count from 1.
  std::deque<Work> queue;
  std::uint64_t enqueued = 0;
  std::uint64_t wanted = 0;
  std::uint64_t completed = 0;
  std::uint64_t last_event = 0;
  std::uint64_t frozen_from = std::numeric_limits<std::uint64_t>::max();
};

namespace {

using namespace std::chrono_literals;

constexpr auto grace_period = 100ms;
constexpr auto idle_tick = 20ms;
constexpr auto busy_tick = 200us;
constexpr auto wait_for_next_chunk = 20ms;

bool is_complete(const Ticket& ticket) {
  return !ticket.stream ||
         (ticket.position <= ticket.stream->completed && ticket.position < ticket.stream->frozen_from);
}

/// Returns whether this is the first demand for the ticket.
bool want(const Ticket& ticket) {
  if (ticket.position <= ticket.stream->wanted) return false;
  ticket.stream->wanted = ticket.position;
  return true;
}

bool has_wanted_work(const Stream& stream) {
  return stream.completed < stream.wanted && stream.completed + 1 < stream.frozen_from &&
         sticky_error() == cudaSuccess;
}

struct Engine {
  std::mutex mutex;  // Never held while a step runs, so that queries do not block.
  std::condition_variable demand;
  std::vector<StreamPtr> streams;
  std::map<int, StreamPtr> default_streams;
  std::uint64_t serials = 0;
  bool stepping = false;
  bool peeked = false;
  Clock::time_point last_poll;
  Clock::time_point last_progress;  // Only the thread that is stepping uses it.

  StreamPtr add_stream(int device, bool blocking) {
    std::erase_if(streams, [](const StreamPtr& s) { return s.use_count() == 1 && s->queue.empty(); });
    auto stream = std::make_shared<Stream>();
    stream->device = device;
    stream->blocking = blocking;
    return streams.emplace_back(std::move(stream));
  }

  /// The ends of the streams that CUDA's default-stream rule orders before new work on `stream`.
  std::vector<Ticket> implicit_order(const StreamPtr& stream) {
    std::vector<Ticket> after;
    const auto found = default_streams.find(stream->device);
    if (!stream->blocking || found == default_streams.end()) return after;
    for (const auto& other : streams) {
      if (other == stream || !other->blocking || other->device != stream->device) continue;
      if (stream == found->second || other == found->second) after.push_back({other, other->enqueued});
    }
    return after;
  }

  /// Tries the stream's next step. Returns whether anything changed.
  static bool advance(Stream& stream, std::unique_lock<std::mutex>& lock) {
    if (!has_wanted_work(stream)) return false;
    auto& work = stream.queue.front();
    const auto obstacle = std::ranges::find_if_not(work.after, is_complete);
    if (obstacle != work.after.end()) return want(*obstacle);
    lock.unlock();
    const bool done = work.step();
    lock.lock();
    if (!done) return false;
    stream.queue.pop_front();
    ++stream.completed;
    return true;
  }

  /// Returns whether another chunk is likely to follow soon.
  bool yield_to_peers(std::unique_lock<std::mutex>& lock) const {
    if (Clock::now() - last_progress > wait_for_next_chunk) return false;
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
    return true;
  }

  void advance_all(std::unique_lock<std::mutex>& lock) {
    if (stepping) return;
    stepping = true;
    std::vector<StreamPtr> busy;
    do {
      busy.clear();
      std::ranges::copy_if(streams, std::back_inserter(busy),
                           [](const auto& s) { return has_wanted_work(*s); });
      std::ranges::sort(busy, std::greater(), [](const auto& s) { return s->queue.front().serial; });
    } while (std::ranges::any_of(busy, [&](const auto& s) { return advance(*s, lock); }) ||
             (!busy.empty() && yield_to_peers(lock)));
    stepping = false;
  }

  /// Returns whether there is any.
  bool want_overdue_work() {
    const auto cutoff = Clock::now() - grace_period;
    bool found = false;
    for (const auto& stream : streams) {
      const auto overdue = std::ranges::count_if(
          stream->queue, [&](const Stream::Work& work) { return work.enqueued < cutoff; });
      want({stream, stream->completed + static_cast<std::uint64_t>(overdue)});
      found = found || overdue != 0;
    }
    return found;
  }

  [[noreturn]] void run_in_background() {
    std::unique_lock lock(mutex);
    for (;;) {
      // A caller that is going round its streams gets to ask for all of them before any runs.
      const bool overdue = want_overdue_work();
      if (std::exchange(peeked, false) || overdue || Clock::now() - last_poll > idle_tick) advance_all(lock);
      const bool unattended = !stepping && Clock::now() - last_poll > idle_tick &&
                              std::ranges::any_of(streams, [](const auto& s) { return has_wanted_work(*s); });
      demand.wait_for(lock, unattended ? busy_tick : idle_tick);
    }
  }
};

Engine& engine() {
  static Engine& instance = *[] {
    auto* created = new Engine;
    std::thread([created] { created->run_in_background(); }).detach();
    return created;
  }();
  return instance;
}

cudaError_t status_of(const Ticket& ticket) {
  if (sticky_error() != cudaSuccess) return sticky_error();
  return is_complete(ticket) ? cudaSuccess : cudaErrorNotReady;
}

}  // namespace

void note_progress() { engine().last_progress = Clock::now(); }

StreamPtr create_stream(int device, bool blocking) {
  const std::lock_guard lock(engine().mutex);
  return engine().add_stream(device, blocking);
}

StreamPtr default_stream(int device) {
  const std::lock_guard lock(engine().mutex);
  auto& stream = engine().default_streams[device];
  if (!stream) stream = engine().add_stream(device, true);
  return stream;
}

int device_of(const Stream& stream) { return stream.device; }

Ticket enqueue(const StreamPtr& stream, Step step, const Ticket& after) {
  const std::lock_guard lock(engine().mutex);
  auto order = engine().implicit_order(stream);
  if (after.stream && after.stream != stream) order.push_back(after);
  stream->queue.push_back({std::move(step), std::move(order), Clock::now(), ++engine().serials});
  return {stream, ++stream->enqueued};
}

void enqueue_wait(const StreamPtr& stream, const Ticket& after) {
  enqueue(stream, [] { return true; }, after);
}

Ticket enqueue_event(const StreamPtr& stream, Step step) {
  Ticket ticket = enqueue(stream, std::move(step));
  const std::lock_guard lock(engine().mutex);
  stream->last_event = ticket.position;
  return ticket;
}

Ticket end_of(const StreamPtr& stream) {
  const std::lock_guard lock(engine().mutex);
  return {stream, stream->enqueued};
}

cudaError_t peek(const Ticket& ticket) {
  const std::lock_guard lock(engine().mutex);
  if (!is_complete(ticket)) {
    want(ticket);
    engine().peeked = true;
    if (has_wanted_work(*ticket.stream)) engine().demand.notify_one();
  }
  return status_of(ticket);
}

cudaError_t poll(const Ticket& ticket) {
  std::unique_lock lock(engine().mutex);
  engine().last_poll = Clock::now();
  // The first poll only registers the demand: asking once is not waiting.
  if (!is_complete(ticket) && !want(ticket)) engine().advance_all(lock);
  return status_of(ticket);
}

cudaError_t wait(const Ticket& ticket) {
  cudaError_t status = poll(ticket);
  if (status == cudaErrorNotReady) wait_until([&] { return (status = poll(ticket)) != cudaErrorNotReady; });
  return status;
}

cudaError_t drain(int device) {
  std::vector<Ticket> ends;
  {
    const std::lock_guard lock(engine().mutex);
    for (const auto& stream : engine().streams) {
      if (stream->device == device) want(ends.emplace_back(Ticket{stream, stream->enqueued}));
    }
  }
  for (const auto& end : ends) wait(end);
  return sticky_error();
}

void freeze(Stream& stream) {
  const std::lock_guard lock(engine().mutex);
  const bool ends_in_event = stream.enqueued != 0 && stream.last_event == stream.enqueued;
  stream.frozen_from = std::min(stream.frozen_from, ends_in_event ? stream.enqueued : stream.enqueued + 1);
}

StreamClaim::StreamClaim(StreamPtr stream) : stream_(std::move(stream)) { ++stream_->claims; }

StreamClaim::~StreamClaim() {
  if (stream_) --stream_->claims;
}

bool is_claimed(const Stream& stream) { return stream.claims > 0; }

bool has_claimed_stream(int device) {
  const std::lock_guard lock(engine().mutex);
  return std::ranges::any_of(engine().streams,
                             [&](const StreamPtr& s) { return s->device == device && is_claimed(*s); });
}

}  // namespace standin
