// Fetching the wrong elements of a failed trial.
#pragma once

#include <functional>
#include <vector>

#include "oracle/origin.hpp"
#include "oracle/site.hpp"

namespace dtest::oracle {

/// Copies bytes from the job's memory to the host.
using Download = std::function<void(void* to, const void* from, std::size_t bytes)>;

/// A trial of this rank from shortly before or after the one that failed.
struct Neighbour {
  Job job;
  bool earlier = true;
};

/// All that a diagnosis has to go on.
struct Scene {
  Job job;
  Summary summary;
  Download download;
  std::vector<Neighbour> neighbours;
  std::vector<int> world_ranks;  ///< Of the job's ranks; empty if they are the same.

  [[nodiscard]] int world_rank(u32 rank) const {
    return world_ranks.empty() ? static_cast<int>(rank) : world_ranks.at(rank);
  }
};

struct Sample {
  u64 index;
  u64 got;
  Expectation expected;
  Origin origin;
};
using Samples = std::vector<Sample>;

/// Calls `visit(index, bits)` for each wrong element of the output or the input, until it returns false.
/// Returns whether it never did.
bool each_wrong(const Scene& scene, Region region, const std::function<bool(u64 index, u64 bits)>& visit);

/// As `each_wrong`, in bounded time: it passes over those that are far from the first, but for the last.
void some_wrong(const Scene& scene, Region region, const std::function<bool(u64 index, u64 bits)>& visit);

/// Up to some hundred wrong output elements, in order: from all over their range, and from each wrong block
/// unless those are many.
Samples take_samples(const Scene& scene);

Expectation expected_in(const Job& job, Region region, u64 index);

}  // namespace dtest::oracle
