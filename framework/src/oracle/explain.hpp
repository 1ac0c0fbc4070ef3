// Putting a failed check into words. Nothing here runs for a case that passes.
#pragma once

#include <functional>
#include <vector>

#include "core/result.hpp"
#include "oracle/job.hpp"

namespace dtest::oracle {

/// Copies bytes from the job's memory to the host.
using Download = std::function<void(void* to, const void* from, std::size_t bytes)>;

/// Calls `visit(index, bits)` for each wrong element of the output or the input, until it returns false.
/// Returns whether it never did.
bool each_wrong(const Job& job, const Summary& summary, Region region, const Download& download,
                const std::function<bool(u64 index, u64 bits)>& visit);

/// The finding for a region in which `summary` counts something wrong.
Finding explain(const Job& job, const Summary& summary, Region region, const Download& download);

/// An element in as few digits as tell it from its neighbours.
std::string show_value(const Format& format, u64 bits);

}  // namespace dtest::oracle
