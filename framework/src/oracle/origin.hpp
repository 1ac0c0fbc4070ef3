// Where each element of an output comes from. This is all that the oracle knows of each collective.
#pragma once

#include "oracle/job.hpp"

namespace dtest::oracle {

struct Origin {
  bool written = true;  ///< If not, the call must leave the element alone.
  u32 rank = 0;         ///< The sender, unless it is a reduction.
  u64 index = 0;        ///< In the input.
  u64 run = 0;          ///< This many elements, from this one on, follow each other in both buffers.
};

/// What one rank sends to another in an uneven all-to-all, and its offsets in the two buffers.
struct Share {
  u64 count;
  u64 sent_at;
  u64 received_at;
};

/// The block of `owner`'s input or output that holds the share of `peer`. Blocks come in the order of the
/// ranks, mirrored or swapped. Each of these orders is its own inverse, so this also gives a block's peer.
DTEST_HD inline u32 block_of(const Job& job, u32 owner, Region buffer, u32 peer) {
  const u32 ranks = job.recipe.ranks;
  const u32 bits = mix32(job.recipe.key1 + 2 * owner + buffer);
  const u32 pivot = (bits >> 8) % ranks;
  if (bits % 4 == 0) return peer;
  if (bits % 4 == 1) return (pivot + ranks - peer) % ranks;
  return (peer ^ pivot) < ranks ? peer ^ pivot : peer;
}

DTEST_HD inline Share share_of(const Job& job, u32 from, u32 to) {
  const u64 bits = combine(job.recipe.key1, (u64{from} << 32) | to);
  // In a quarter of the calls, one rank neither sends nor receives.
  const u32 silent = job.recipe.key1 % (4 * job.recipe.ranks);
  // Empty and full blocks are the likeliest to go wrong.
  const bool is_empty = (bits & 7) == 0 || from == silent || to == silent;
  const u64 count = is_empty ? 0 : (bits & 7) == 1 ? job.count : (bits >> 3) % (job.count + 1);
  const u64 places = job.count - count + 1;
  return {count, block_of(job, from, input, to) * job.count + combine(bits, 1) % places,
          block_of(job, to, output, from) * job.count + combine(bits, 2) % places};
}

DTEST_HD inline Origin origin_in_shares(const Job& job, u64 index) {
  if (job.collective == Collective::reduce_scatter_v)
    return {true, 0, job.own_start() + index, job.count_of(false) - index};
  // Share n starts between n and n + 1 times half the count.
  const u64 guess = (2 * index + 1) / job.count;
  auto number = static_cast<u32>(guess < job.recipe.ranks ? guess : job.recipe.ranks - 1);
  while (job.share_start(number) > index) --number;
  return {true, job.share_number(number), index - job.share_start(number),
          job.share_start(number + 1) - index};
}

DTEST_HD inline Origin origin_of(const Job& job, u64 index) {
  if (has_shares(job.collective)) return origin_in_shares(job, index);
  const bool has_blocks = output_has_blocks(job.collective);
  const auto block = static_cast<u32>(has_blocks ? index / job.count : 0);
  const u64 within = index - block * job.count;
  const u64 own_block = input_has_blocks(job.collective) ? job.rank * job.count : 0;
  Origin origin{(job.rank == job.root || !only_root_receives(job.collective)) && !job.has_undefined_output(),
                has_blocks ? block : job.root, own_block + within, job.count - within};
  if (job.collective == Collective::send_recv)
    origin.rank = (job.rank + job.recipe.ranks - job.root) % job.recipe.ranks;
  if (job.collective != Collective::all_to_all_v) return origin;

  const u32 sender = block_of(job, job.rank, output, block);
  const Share share = share_of(job, sender, job.rank);
  const u64 into = index - share.received_at;
  if (into < share.count) return {true, sender, share.sent_at + into, share.count - into};
  return {false, sender, origin.index, index < share.received_at ? share.received_at - index : origin.run};
}

}  // namespace dtest::oracle
