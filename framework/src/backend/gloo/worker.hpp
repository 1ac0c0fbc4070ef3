#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "threads.hpp"

namespace dtest::gloo_backend {

/// A thread that runs tasks in order, until one throws. Its destructor waits for the task that is running,
/// and drops the rest.
class Worker {
 public:
  void add(std::function<void()> task) {
    {
      const std::scoped_lock lock{mutex_};
      tasks_.push_back(std::move(task));
    }
    has_work_.notify_one();
  }

  /// Whether all tasks are done, within `time_limit`. Once a task has thrown, it throws the same.
  bool wait(std::chrono::microseconds time_limit) {
    std::unique_lock lock{mutex_};
    const bool done = is_done_.wait_for(lock, time_limit, [&] { return tasks_.empty() || error_; });
    if (error_) std::rethrow_exception(error_);
    return done;
  }

 private:
  void run(const std::stop_token& stop) {
    prepare_thread();
    std::unique_lock lock{mutex_};
    while (!error_) {
      has_work_.wait(lock, stop, [&] { return !tasks_.empty(); });
      if (stop.stop_requested()) return;
      const std::function<void()>& task = tasks_.front();
      std::exception_ptr error;
      lock.unlock();
      try {
        task();
      } catch (...) {
        error = std::current_exception();
      }
      lock.lock();
      tasks_.pop_front();
      error_ = error;
      if (tasks_.empty() || error_) is_done_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable is_done_;
  std::deque<std::function<void()>> tasks_;  ///< The running one stays at the front.
  std::exception_ptr error_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace dtest::gloo_backend
