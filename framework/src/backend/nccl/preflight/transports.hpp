// Whether the traffic between hosts went the way that it should. Pure.
#pragma once

#include <optional>
#include <set>

#include "backend/library_checks.hpp"
#include "core/result.hpp"
#include "preflight/facts.hpp"

namespace dtest {

/// `transports` are those of the whole run, and `ranks` the facts of those that are not idle.
/// NCCL falls back to sockets with no more than an INFO line, and is then right but many times slower.
std::optional<Failure> judge_transports(const std::set<std::string>& transports,
                                        const std::vector<preflight::Facts>& ranks,
                                        const LibraryRequest& request);

}  // namespace dtest
