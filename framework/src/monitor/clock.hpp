#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace dtest::monitor {

/// What to add to this rank's clock to get another's, from questions to that one. Each answer was given
/// between its question and its arrival, however slow either way was.
class ClockBounds {
 public:
  void add(std::int64_t asked, std::int64_t answer, std::int64_t arrived) {
    least_ = std::max(least_, answer - arrived);
    most_ = std::min(most_, answer - asked);
  }

  /// `earlier` if it still fits. So ranks that share a clock keep the exact offset 0.
  [[nodiscard]] std::int64_t offset(std::int64_t earlier) const {
    return earlier >= least_ && earlier <= most_ ? earlier : least_ + (most_ - least_) / 2;
  }

  /// How far `offset` can be from the truth.
  [[nodiscard]] std::int64_t error(std::int64_t offset) const {
    return std::max(most_ - offset, offset - least_);
  }

 private:
  std::int64_t least_ = std::numeric_limits<std::int64_t>::min();
  std::int64_t most_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace dtest::monitor
