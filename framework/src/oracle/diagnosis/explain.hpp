// Putting a failed check into words. Nothing here runs for a case that passes.
#pragma once

#include "core/result.hpp"
#include "oracle/diagnosis/samples.hpp"

namespace dtest::oracle {

/// The finding for a region in which the summary counts something wrong.
Finding explain(const Scene& scene, Region region);

/// An element in as few digits as tell it from its neighbours.
std::string show_value(const Format& format, u64 bits);

/// For an access that a watch on a buffer of so many `bytes` has stopped. `offset` is from the buffer's
/// start.
Finding explain_access(bool writes, std::ptrdiff_t offset, std::size_t bytes, bool of_input);

/// A hash of where the buffers are wrong, and of the output's first wrong value.
u64 symptom_of(const Scene& scene);

}  // namespace dtest::oracle
