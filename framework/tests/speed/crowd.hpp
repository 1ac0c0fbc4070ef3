// Thousands of ranks' ends of the side channel, in a few processes.
#pragma once

#include <functional>

#include "blame/rank_state.hpp"
#include "watchdog/endpoint.hpp"

namespace dtest::speed {

class Crowd {
 public:
  /// Starts processes for ranks 1 to `ranks` - 1, which answer every question with `state_of(rank)`. They end
  /// when rank 0 does. Make it before any thread.
  Crowd(int ranks, const std::function<RankState(int rank)>& state_of);

  /// Lets all dial over loopback. Returns how many were welcomed.
  [[nodiscard]] int invite(const Endpoint& endpoint) const;

 private:
  int processes_ = 0;
  int socket_ = -1;
};

}  // namespace dtest::speed
