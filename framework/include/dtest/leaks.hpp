#pragma once

#include <dtest/world.hpp>

namespace dtest {

/// Runs `round` 13 times. It records a leak if, after a warm-up, this rank's open files, threads, heap or
/// device memory grow steadily.
void check_for_leaks(World& world, const std::function<void()>& round, Place place = Place{});

}  // namespace dtest
