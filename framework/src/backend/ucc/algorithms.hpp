// The values of --algo on UCC. UCC has no call that lists them.
#pragma once

#include <dtest/backend.hpp>

namespace dtest::ucc_backend {

/// Those of this version. The ones of the hierarchical layer start with "hier_".
std::vector<std::string> algorithm_names(int version);
bool has_algorithm(const std::string& algorithm, Collective collective, int version);
inline bool is_hierarchical(const std::string& algorithm) { return algorithm.starts_with("hier_"); }

/// The value of its layer's setting TUNE.
std::string tuning_for(const std::string& algorithm, int version);

/// Where a communicator's ranks are.
struct Shape {
  int ranks = 1;
  int most_on_a_host = 1;
  int fewest_on_a_host = 1;
};

/// What the algorithm needs and this call lacks. UCC would run another one in silence.
std::optional<std::string> unmet_need(const std::string& algorithm, const Call& call, bool in_place,
                                      const Blocks& shares, const Shape& shape);

}  // namespace dtest::ucc_backend
