// The file of --workloads: "[name]" starts a group, and each other line holds options.
#pragma once

#include <string>
#include <vector>

namespace dtest::bench {

struct WorkloadLine {
  int number = 0;
  std::vector<std::string> words;
};

/// The lines of the named groups, or of all if none is named. Throws UsageError.
std::vector<WorkloadLine> workload_lines(std::string bytes, const std::vector<std::string>& groups);

}  // namespace dtest::bench
