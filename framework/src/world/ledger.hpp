// What the ranks compare after a case: that every message and signal had its partner, and that the calls
// which passed no gate were the same.
#pragma once

#include "world/dispatcher.hpp"

namespace dtest::detail {

/// Each rank's block of an uneven all-gather or reduce-scatter. Empty for other calls.
const Blocks& shares_of(const Operation& operation);

/// A hash of what the ranks must agree on beyond the Call, or 0 if there is nothing.
std::uint64_t agreement_of(const Operation& operation);

void account_for(const Action& action, bool gated);

}  // namespace dtest::detail
