// The body of a benchmark's case: verify, time, and verify again.
#pragma once

#include "commands/bench/cases.hpp"
#include "core/timing.hpp"

namespace dtest::bench {

/// `timing` holds what is known beforehand.
void measure(World& world, const Target& target, const Point& point, const Method& method, Timing timing);

}  // namespace dtest::bench
