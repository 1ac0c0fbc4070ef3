#include "backend/aborts.hpp"

#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <utility>

namespace dtest {
namespace {

/// NCCL takes up to half of this when it waits for nobody.
constexpr std::chrono::seconds usual_limit{1};

std::atomic<int> running = 0;

}  // namespace

void start_abort(std::function<void()> abort) {
  std::promise<void> began;
  std::promise<void> ended;
  const std::future<void> beginning = began.get_future();
  const std::future<void> end = ended.get_future();
  ++running;
  std::thread{[abort = std::move(abort), began = std::move(began), ended = std::move(ended)]() mutable {
    began.set_value();
    abort();
    --running;
    ended.set_value();
  }}.detach();
  beginning.wait();
  end.wait_for(usual_limit);
}

bool aborts_have_ended() { return running == 0; }

}  // namespace dtest
