// Several launches of one benchmark as one run.
#pragma once

#include "report/run.hpp"

namespace dtest::bench {

/// Each case has the samples of all launches, or none if it failed in any. The plan is the first launch's.
Run merge_rounds(const std::vector<Run>& rounds);

}  // namespace dtest::bench
