// Putting a failed check into words. Nothing here runs for a case that passes.
#pragma once

#include "core/result.hpp"
#include "oracle/diagnosis/samples.hpp"

namespace dtest::oracle {

/// The finding for a region in which the summary counts something wrong.
Finding explain(const Scene& scene, Region region);

/// An element in as few digits as tell it from its neighbours.
std::string show_value(const Format& format, u64 bits);

}  // namespace dtest::oracle
