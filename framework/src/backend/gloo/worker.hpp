#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace dtest::gloo_backend {

/// A thread that runs tasks in order, until one throws.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Waits for the task that is running, and drops the rest.
  ~Worker();

  void add(std::function<void()> task);
  /// Whether all tasks are done, within `time_limit`. Once a task has thrown, it throws the same.
  bool wait(std::chrono::microseconds time_limit);

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_done_;
  std::deque<std::function<void()>> tasks_;  ///< The running one stays at the front.
  std::exception_ptr error_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace dtest::gloo_backend
