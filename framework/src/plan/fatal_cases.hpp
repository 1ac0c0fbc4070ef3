// An algorithm that crashes or hangs in one case often does so in thousands, and each would cost a relaunch.
#pragma once

#include "plan/plan.hpp"

namespace dtest {

/// Skips each case from `first` on that is like two of the `fatal` ones, which are indices into the plan.
/// Cases are alike if they force one algorithm in one test, and agree in the mode, in being in place, and in
/// being empty.
void skip_cases_like(const std::vector<std::size_t>& fatal, std::vector<Case>& plan, std::size_t first);

}  // namespace dtest
