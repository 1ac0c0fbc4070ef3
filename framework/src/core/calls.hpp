// The shapes of each collective's buffers.
#pragma once

#include <dtest/calls.hpp>

#include "core/portable.hpp"

namespace dtest {

/// Whether the buffer holds a block for each rank.
DTEST_HD constexpr bool input_has_blocks(Collective collective) {
  return collective == Collective::reduce_scatter || collective == Collective::scatter ||
         collective == Collective::all_to_all || collective == Collective::all_to_all_v;
}
DTEST_HD constexpr bool output_has_blocks(Collective collective) {
  return collective == Collective::all_gather || collective == Collective::gather ||
         collective == Collective::all_to_all || collective == Collective::all_to_all_v;
}

/// Whether only the root's buffer is used.
DTEST_HD constexpr bool only_root_sends(Collective collective) {
  return collective == Collective::broadcast || collective == Collective::scatter;
}
DTEST_HD constexpr bool only_root_receives(Collective collective) {
  return collective == Collective::reduce || collective == Collective::gather;
}

constexpr bool has_root(Collective collective) {
  return only_root_sends(collective) || only_root_receives(collective);
}

constexpr bool is_pairwise(Collective collective) {
  return collective == Collective::send_recv || collective == Collective::send ||
         collective == Collective::recv;
}

constexpr bool has_in_place_form(Collective collective) {
  return !is_pairwise(collective) && !(input_has_blocks(collective) && output_has_blocks(collective));
}

}  // namespace dtest
