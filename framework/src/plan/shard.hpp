// --shard: one of several jobs' shares of a plan.
#pragma once

#include "plan/plan.hpp"

namespace dtest {

/// From "I/N". Throws UsageError.
Shard parse_shard(std::string_view text);

/// The shards of a plan are disjoint, hold all of it, keep its order, and differ in size by at most one.
/// Throws UsageError if this one is empty.
std::vector<Case> take_shard(std::vector<Case> plan, Shard shard);

}  // namespace dtest
