// Shorthands for CollectiveTraits. Those that the oracle uses test one bit, as they run for each element.
#pragma once

#include <vector>

#include <dtest/calls.hpp>

#include "util/portable.hpp"

namespace dtest {

std::vector<Collective> all_collectives();

/// One bit for each collective whose `buffer` has the `trait`.
constexpr u32 collectives_with(BufferTraits CollectiveTraits::* buffer, bool BufferTraits::* trait) {
  u32 bits = 0;
  for (u32 bit = 0; bit < 32; ++bit)
    bits |= traits_of(static_cast<Collective>(bit)).*buffer.*trait ? 1U << bit : 0;
  return bits;
}

inline constexpr u32 with_input_blocks =
    collectives_with(&CollectiveTraits::input, &BufferTraits::has_blocks);
inline constexpr u32 with_output_blocks =
    collectives_with(&CollectiveTraits::output, &BufferTraits::has_blocks);
inline constexpr u32 sent_by_root = collectives_with(&CollectiveTraits::input, &BufferTraits::root_only);
inline constexpr u32 received_by_root = collectives_with(&CollectiveTraits::output, &BufferTraits::root_only);

DTEST_HD constexpr bool is_in(Collective collective, u32 set) {
  return (set >> static_cast<u32>(collective) & 1) != 0;
}
DTEST_HD constexpr bool input_has_blocks(Collective collective) {
  return is_in(collective, with_input_blocks);
}
DTEST_HD constexpr bool output_has_blocks(Collective collective) {
  return is_in(collective, with_output_blocks);
}
DTEST_HD constexpr bool only_root_sends(Collective collective) { return is_in(collective, sent_by_root); }
DTEST_HD constexpr bool only_root_receives(Collective collective) {
  return is_in(collective, received_by_root);
}

constexpr bool has_root(Collective collective) { return traits_of(collective).has_root(); }
constexpr bool is_pairwise(Collective collective) { return traits_of(collective).is_pairwise(); }
constexpr bool has_in_place_form(Collective collective) { return traits_of(collective).has_in_place_form(); }

/// The bytes of a call's larger buffer.
u64 size_of_call(const Call& call, int ranks);

}  // namespace dtest
