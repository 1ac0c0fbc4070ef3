// Where a wrong output is wrong, in a few characters for the report's picture.
#pragma once

#include <string>

#include "oracle/diagnosis/samples.hpp"

namespace dtest::oracle {

/// A character for each of up to 64 equal stretches, from the first wrong element to the last.
/// docs/reference/results.md gives their meaning. It reads at most 65,536 elements, however large the output
/// is.
std::string map_damage(const Scene& scene, const Samples& samples);

}  // namespace dtest::oracle
