#include "worker.hpp"

#include "threads.hpp"

namespace dtest::gloo_backend {

Worker::Worker() : thread_(&Worker::run, this) {}

Worker::~Worker() {
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void Worker::add(std::function<void()> task) {
  {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(task));
  }
  has_work_.notify_one();
}

bool Worker::wait(std::chrono::microseconds time_limit) {
  std::unique_lock lock{mutex_};
  const bool done = is_done_.wait_for(lock, time_limit, [&] { return tasks_.empty() || error_; });
  if (error_) std::rethrow_exception(error_);
  return done;
}

void Worker::run() {
  prepare_thread();
  std::unique_lock lock{mutex_};
  while (!error_) {
    has_work_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (stopping_) return;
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

}  // namespace dtest::gloo_backend
