// How --duration is shared among the cases. Pure.
#pragma once

#include <array>
#include <chrono>
#include <optional>

#include "core/result.hpp"

namespace dtest {

/// A soak is there to load every link, so the cases on the plan's largest group get 95% of the time. Those on
/// smaller groups have the rest. If running each once takes them longer, the run grows, and takes nothing
/// from the largest group.
class Schedule {
 public:
  using Duration = std::chrono::steady_clock::duration;

  /// `ranks` has the group size of each case, or 0 if it is expected to be skipped. The cases before `first`
  /// had their shares in an earlier attempt.
  Schedule(std::vector<int> ranks, std::size_t first, double seconds);

  /// How long the case may repeat. It makes up for the cases of its kind before it.
  [[nodiscard]] Duration allow(std::size_t index) const;
  void spend(std::size_t index, Duration time);

  /// After the last case: a failure if skips have left over 5% of the duration unused.
  [[nodiscard]] std::optional<Failure> shortfall() const;

 private:
  struct Budget {
    std::chrono::duration<double> left{};
    std::size_t cases = 0;
  };

  std::vector<int> ranks_;
  double seconds_;
  int largest_ = 0;
  std::array<Budget, 2> budgets_;  ///< For the smaller groups, and for the largest.
};

}  // namespace dtest
