// Shorthands for CollectiveTraits. Those that the oracle uses test one bit, as they run for each element.
#pragma once

#include <optional>
#include <vector>

#include <dtest/calls.hpp>
#include <dtest/needs.hpp>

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

/// Whether each rank has a share of its own size, and the shares lie side by side in the larger buffer.
DTEST_HD constexpr bool has_shares(Collective collective) {
  return collective == Collective::all_gather_v || collective == Collective::reduce_scatter_v;
}
DTEST_HD constexpr bool is_scan(Collective collective) {
  return collective == Collective::scan || collective == Collective::exscan;
}
constexpr bool is_uneven(Collective collective) {
  return collective == Collective::all_to_all_v || has_shares(collective);
}

/// What a backend must have for this collective, if not all have it.
constexpr std::optional<Extension> extension_of(Collective collective) {
  if (is_one_sided(collective)) return Extension::one_sided;
  if (is_scan(collective)) return Extension::scans;
  if (!has_shares(collective)) return std::nullopt;
  return reduces(collective) ? Extension::uneven_reduce_scatter : Extension::uneven_all_gather;
}

constexpr bool has_root(Collective collective) { return traits_of(collective).has_root(); }
constexpr bool is_pairwise(Collective collective) { return traits_of(collective).is_pairwise(); }
constexpr bool has_in_place_form(Collective collective) { return traits_of(collective).has_in_place_form(); }

/// The bytes of a call's larger buffer.
u64 size_of_call(const Call& call, int ranks);

}  // namespace dtest
