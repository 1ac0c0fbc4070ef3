// Ring algorithms: each rank sends to the next and receives from the one before. No block is longer than
// the first.

#include "algorithms.hpp"
#include "fault.hpp"
#include "steps.hpp"

namespace relay_mpi {

void ring_allgather(Group& group, const Blocks& output) {
  const std::size_t block_bytes = output.front().size();
  const bool is_allgather = group.call.kind == Kind::allgather;
  for (std::size_t offset = 0; offset < block_bytes; offset += chunk_bytes) {
    Bytes out = piece(output[group.rank], offset);
    for (Rank step = 1; step < group.size; ++step) {
      const Bytes target = piece(output[group.behind(step)], offset);
      const Bytes in = group.stage(step, target.size());
      exchange(group, group.ahead(1), out, group.behind(1), in);
      const bool opposite = is_allgather && step > 1 && 2 * step == group.size;
      if (active("odd_halves") && opposite && in.size() > kib) {
        deliver(in.first(in.size() / 2), target);
        deliver(in.last(in.size() / 2), target.last(in.size() / 2));
      } else {
        deliver(in, target);
      }
      if (step + 1 < group.size) prepare_forward(group, in, group.behind(1), group.ahead(1));
      out = in;
    }
  }
  if (active("padded_store") && is_allgather && group.rank + 1 < group.size && block_bytes > 2 * kib)
    std::fill_n(output.back().data() + block_bytes, -block_bytes % 16, std::byte{0});
}

void ring_reduce_scatter(Group& group, const Blocks& input, Bytes output) {
  const Call& call = group.call;
  const std::size_t chunk = reduction_chunk(call);
  const std::size_t remainder =
      call.kind == Kind::allreduce ? static_cast<std::size_t>(call.count) % group.size : 0;
  for (std::size_t offset = 0; offset < input.front().size(); offset += chunk) {
    const Bytes target = piece(output, offset, chunk);
    Bytes out = piece(input[group.behind(1)], offset, chunk);
    for (Rank step = 2; step <= group.size; ++step) {
      const Rank block = group.behind(step);
      const Bytes own = piece(input[block], offset, chunk);
      const Bytes in = group.stage(step, own.size());
      exchange(group, group.ahead(1), out, group.behind(1), in);
      const bool last_step = step == group.size;
      if (active("in_place_clobber") && last_step && call.kind == Kind::reducescatter && offset > 0)
        copy(in, target);  // In place, `target` is `own` on the first rank.
      const bool skip_last = active("ring_remainder") && last_step && remainder >= 3 &&
                             block + 1 == remainder && offset + own.size() == input[block].size();
      combine(group, own, in.first(in.size() - (skip_last ? call.width : 0)));
      out = in;
    }
    deliver(out, target);
  }
}

}  // namespace relay_mpi
