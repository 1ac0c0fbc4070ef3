#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include <dtest/monitor.hpp>

namespace dtest::monitor {

/// Any thread may push, and one takes. A producer never waits for the consumer and never allocates: it may be
/// a thread of NCCL or CUDA, and a leak check must not see the queue grow.
class RecordQueue {
 public:
  explicit RecordQueue(std::size_t capacity) : capacity_(capacity) { pending_.reserve(capacity); }

  /// Drops the record if the queue is full or closed.
  void push(const ActivityRecord& record) {
    std::unique_lock lock{mutex_};
    if (closed_ || pending_.size() == capacity_) {
      ++dropped_;
      return;
    }
    pending_.push_back(record);
    if (pending_.size() != half()) return;
    lock.unlock();
    filled_.notify_one();
  }

  void add_dropped(std::uint64_t count) {
    const std::scoped_lock lock{mutex_};
    dropped_ += count;
  }

  void close() {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    filled_.notify_one();
  }

  /// Replaces `batch` with all that is queued, once the queue is half full or closed, or after `time_limit`.
  /// False if that was the last batch.
  bool take(std::vector<ActivityRecord>& batch, std::chrono::milliseconds time_limit = {}) {
    batch.clear();
    batch.reserve(capacity_);
    std::unique_lock lock{mutex_};
    if (time_limit.count() > 0)
      filled_.wait_for(lock, time_limit, [this] { return closed_ || pending_.size() >= half(); });
    pending_.swap(batch);
    return !closed_;
  }

  [[nodiscard]] std::uint64_t dropped() const {
    const std::scoped_lock lock{mutex_};
    return dropped_;
  }

 private:
  [[nodiscard]] std::size_t half() const { return (capacity_ + 1) / 2; }

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable filled_;
  std::vector<ActivityRecord> pending_;
  std::uint64_t dropped_ = 0;
  bool closed_ = false;
};

}  // namespace dtest::monitor
