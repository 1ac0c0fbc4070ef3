// A search in words, for people and for the reports. Pure.
#pragma once

#include <string>

#include "commands/locate/search.hpp"
#include "core/result.hpp"

namespace dtest::locate {

struct Verdict {
  struct Finding {
    Fault fault;
    std::string host;  ///< If all its ranks are on one.
    std::string text;
  };

  std::string summary;
  bool is_complete = false;  ///< Whether the search ran to its end.
  std::vector<Finding> findings;
  std::vector<std::string> evidence;
  std::vector<int> culprits;
  std::string exclude;  ///< For Slurm.
  std::size_t rounds = 0;
};

Cluster cluster_of(const std::vector<RankInfo>& ranks);

/// `timed_bytes` is the size of a timed message.
Verdict verdict_of(const Search& search, const std::vector<RankInfo>& ranks, std::size_t timed_bytes);

/// Empty only for a complete search that found nothing.
std::vector<Failure> failures_of(const Verdict& verdict);

/// "good", "slow", "wrong" or "hung", for the messages that one end sends.
std::string_view state_of(const Links& links, const Link& link, int from);

/// In GB/s.
inline double speed_of(std::size_t bytes, double microseconds) {
  return static_cast<double>(bytes) / microseconds / 1e3;
}

}  // namespace dtest::locate
