// Waiting that works with more ranks than cores. Spinning starves the rank that is waited for, and
// sleeping at once is ten times slower than yielding.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace dtest {

/// For a wait in which polling is what moves the data.
template <class Done>
void poll_busily(Done done) {
  while (!done()) std::this_thread::yield();
}

/// Yields at first. After that it sleeps, each time for a small part of the time waited so far.
template <class Done>
void poll(Done done) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  if (done()) return;
  const auto start = Clock::now();
  while (!done()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited < 2ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 32, 5ms));
    }
  }
}

[[noreturn]] inline void sleep_forever() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace dtest
