#pragma once

#include <dtest/world.hpp>

#include "commands/locate/job.hpp"
#include "commands/locate/search_state.hpp"

namespace dtest::locate {

/// Takes this rank through the rounds that are left. `search_state` is set on rank 0 only.
///
/// An error ends the job like a crash, so that the search goes on in new processes, and the failure convicts
/// nobody that the search has not.
void attempt(World& world, const Settings& settings, SearchState* search_state);

}  // namespace dtest::locate
