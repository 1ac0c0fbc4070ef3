#pragma once

#include <dtest/world.hpp>

#include "locate/casebook.hpp"
#include "locate/programme.hpp"

namespace dtest::locate {

/// Takes this rank through the rounds that are left. `casebook` is set on rank 0 only.
///
/// An error ends the job like a crash, so that the search goes on in new processes, and the failure convicts
/// nobody that the search has not.
void attempt(World& world, const Settings& settings, Casebook* casebook);

}  // namespace dtest::locate
