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

/// In an uneven all-to-all, what one rank sends to another lies somewhere within a block of either buffer.
struct Share {
  u64 count;
  u64 sent_at;
  u64 received_at;
};

DTEST_HD inline Share share_of(const Job& job, u32 from, u32 to) {
  const u64 bits = combine(job.recipe.key1, (u64{from} << 32) | to);
  // Empty and full blocks are the likeliest to go wrong.
  const u64 count = (bits & 7) == 0 ? 0 : (bits & 7) == 1 ? job.count : (bits >> 3) % (job.count + 1);
  const u64 places = job.count - count + 1;
  return {count, combine(bits, 1) % places, combine(bits, 2) % places};
}

DTEST_HD inline Origin origin_of(const Job& job, u64 index) {
  const bool has_blocks = output_has_blocks(job.collective);
  const auto block = static_cast<u32>(has_blocks ? index / job.count : 0);
  const u64 within = index - block * job.count;
  const u64 own_block = input_has_blocks(job.collective) ? job.rank * job.count : 0;
  Origin origin{job.rank == job.root || !only_root_receives(job.collective), has_blocks ? block : job.root,
                own_block + within, job.count - within};
  if (job.collective == Collective::send_recv)
    origin.rank = (job.rank + job.recipe.ranks - job.root) % job.recipe.ranks;
  if (job.collective != Collective::all_to_all_v) return origin;

  const Share share = share_of(job, block, job.rank);
  const u64 into = within - share.received_at;
  if (into < share.count) return {true, block, own_block + share.sent_at + into, share.count - into};
  return {false, block, origin.index, within < share.received_at ? share.received_at - within : origin.run};
}

}  // namespace dtest::oracle
