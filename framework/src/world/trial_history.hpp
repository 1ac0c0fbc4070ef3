#pragma once

#include <array>

#include "oracle/diagnosis/samples.hpp"

namespace dtest {

/// This rank's latest trials, of any case, so that a diagnosis can recognise their data.
class TrialHistory {
 public:
  /// Returns its number.
  u64 add(const oracle::Job& job) {
    jobs_[count_ % jobs_.size()] = job;
    return count_++;
  }

  /// The nearest first.
  [[nodiscard]] std::vector<oracle::Neighbour> around(u64 number) const {
    std::vector<oracle::Neighbour> neighbours;
    for (u64 distance = 1; distance <= reach; ++distance) {
      for (const u64 other : {number - distance, number + distance}) {
        if (other < count_ && count_ - other <= jobs_.size())
          neighbours.push_back({jobs_[other % jobs_.size()], other < number});
      }
    }
    return neighbours;
  }

 private:
  static constexpr u64 reach = 4;

  std::array<oracle::Job, 64> jobs_;
  u64 count_ = 0;
};

}  // namespace dtest
