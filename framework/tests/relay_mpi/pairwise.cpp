// All-to-all: in step s, each rank sends to the rank s ahead and receives from the rank s behind.

#include "algorithms.hpp"
#include "fault.hpp"
#include "steps.hpp"

namespace relay_mpi {
namespace {

Bytes block_to_send(const Blocks& input, Rank to) {
  const Bytes block = input[to];
  if (!active("offset_after_empty") || to == 0) return block;
  const Bytes before = input[to - 1];
  if (before.empty() && before.data() != nullptr && before.data() < block.data())
    return {before.data(), block.size()};
  return block;
}

/// Puts the first page that `block` had when it was registered into its staged first chunk.
void use_registration(Group& group, Bytes block, Bytes staged) {
  if (block.data() != group.registered.data() || block.size() != group.registered.size()) {
    group.registered = block;
    group.registered_page.assign(block.data(), block.data() + page_bytes);
  }
  copy(group.registered_page, staged);
}

}  // namespace

void pairwise_alltoall(Group& group, const Blocks& input, const Blocks& output) {
  deliver(piece(input[group.rank], 0, output[group.rank].size()), output[group.rank]);
  for (Rank step = 1; step < group.size; ++step) {
    const Bytes source = block_to_send(input, group.ahead(step));
    const Bytes target = output[group.behind(step)];
    for (std::size_t offset = 0; offset < std::max(source.size(), target.size()); offset += chunk_bytes) {
      const Bytes out = group.stage(0, piece(source, offset).size());
      const Bytes in = group.stage(1, piece(target, offset).size());
      copy(piece(source, offset), out);
      if (active("stale_registration") && step == 1 && offset == 0 && source.size() >= 64 * kib)
        use_registration(group, source, out);
      exchange(group, group.ahead(step), out, group.behind(step), in);
      deliver(in, piece(target, offset));
    }
  }
}

}  // namespace relay_mpi
