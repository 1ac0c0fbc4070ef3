// Streams for the host, which has one thread. Work is put off until someone waits for it, and a delay lets
// the work of other streams go first. So what depends on an order that nothing enforces goes wrong, as on a
// GPU.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace dtest {

class HostStreams {
 public:
  [[nodiscard]] bool is_idle() const { return clocks_.empty(); }

  void add(std::function<void()> work, int stream) { work_.emplace(clocks_[stream], std::move(work)); }
  void delay(double seconds, int stream) { clocks_[stream] += seconds; }
  void make_wait(int waiting, int awaited) {
    if (!is_idle()) clocks_[waiting] = std::max(clocks_[waiting], clocks_[awaited]);
  }

  void run() {
    if (is_idle()) return;
    clocks_.clear();
    for (const auto& [start, work] : std::exchange(work_, {})) work();
  }

 private:
  std::map<int, double> clocks_;                       ///< By stream, the sum of its delays.
  std::multimap<double, std::function<void()>> work_;  ///< By its stream's clock, and then as it came.
};

}  // namespace dtest
