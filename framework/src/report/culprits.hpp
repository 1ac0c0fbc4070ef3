// The failures of a whole run, summed up by rank, GPU and host.
#pragma once

#include "report/run.hpp"

namespace dtest {

struct Culprits {
  struct Cases {
    std::size_t convicted = 0;
    std::size_t suspected = 0;
    std::string experiment;  ///< One that convicted it.
  };

  explicit Culprits(const Run& run);

  /// The ranks that any failure convicts.
  [[nodiscard]] std::vector<int> ranks() const;
  /// For the end of the console and the top of the report. Each starts with a word such as "culprit".
  [[nodiscard]] std::vector<std::string> lines() const;

  const std::vector<RankInfo>& job;
  std::size_t failed = 0;
  std::map<int, Cases> by_rank;
  std::map<std::vector<int>, Cases> by_link;
  /// The cases whose experiment named no rank and no link, by its text.
  std::map<std::string, std::size_t> unplaced;
};

}  // namespace dtest
