#pragma once

#include <chrono>
#include <thread>

namespace standin {

using Clock = std::chrono::steady_clock;

/// Ranks outnumber cores, so a waiter always gives its core away, and sleeps once the wait proves long.
template <class Predicate>
void wait_until(Predicate done) {
  constexpr int yields_before_sleeping = 1000;
  for (int yields = 0; !done();) {
    if (yields < yields_before_sleeping) {
      ++yields;
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

}  // namespace standin
