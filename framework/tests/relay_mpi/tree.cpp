// Rooted algorithms, over a binomial tree or, for long broadcasts and reductions, a chain.

#include "algorithms.hpp"
#include "fault.hpp"
#include "steps.hpp"

namespace relay_mpi {
namespace {

/// The subtree under `rank` holds the `size` ranks that start `distance` after its parent.
struct Child {
  Rank rank;
  Rank distance;
  Rank size;
};

struct Node {
  bool is_root = false;
  Rank parent = 0;
  Rank size = 1;  ///< The ranks in this subtree, with this one.
  std::vector<Child> children;
};

Rank place_of(const Group& group) { return group.behind(static_cast<Rank>(group.call.root)); }

Node binomial(const Group& group) {
  const Rank place = place_of(group);
  const Rank reach = place == 0 ? group.size : place & -place;
  Node node{place == 0, group.behind(reach), std::min(reach, group.size - place), {}};
  for (Rank distance = 1; distance < node.size; distance *= 2)
    node.children.push_back({group.ahead(distance), distance, std::min(distance, node.size - distance)});
  return node;
}

Node shape_by_size(const Group& group) {
  if (group.call.bytes() <= 2 * chunk_bytes) return binomial(group);
  const Rank place = place_of(group);
  Node node{place == 0, group.behind(1), group.size - place, {}};
  if (node.size > 1) node.children.push_back({group.ahead(1), 1, node.size - 1});
  return node;
}

/// Whether this rank is alone on its host, in a group where other ranks share one.
bool is_lone_rank(const Group& group) {
  const auto on_host_of = [&](int rank) {
    return std::ranges::count(group.world_ranks, host_of(rank), host_of);
  };
  return on_host_of(world_rank()) == 1 &&
         std::ranges::any_of(group.world_ranks, [&](int rank) { return on_host_of(rank) > 1; });
}

/// The block of a gather's output for the rank that is `place` after the root.
Rank gathered_block(const Group& group, Rank place) {
  const Rank rank = group.ahead(place);
  if (!active("world_order") || group.call.bytes() < 256) return rank;
  const auto is_earlier = [&](int other) { return other < group.world_ranks[rank]; };
  return static_cast<Rank>(std::ranges::count_if(group.world_ranks, is_earlier));
}

/// The block of a scatter's input for the rank that is `place` after the root.
Rank scattered_block(const Group& group, Rank place) {
  const Call& previous = group.previous;
  const bool stale =
      active("stale_rotation") && previous.kind == Kind::scatter && previous.bytes() == group.call.bytes();
  return stale && place > 0 ? (static_cast<Rank>(previous.root) + place) % group.size : group.ahead(place);
}

/// Reads up to the end of the 64-byte vector that holds the last bytes of `block`.
void load_padding(Bytes block) {
  const volatile std::byte* const end = block.data() + block.size();
  for (std::size_t at = 0; at < -block.size() % 64; ++at) [[maybe_unused]]
    const std::byte ignored = end[at];
}

}  // namespace

void tree_broadcast(Group& group, Bytes buffer) {
  const Node node = shape_by_size(group);
  for (std::size_t offset = 0; offset < buffer.size(); offset += chunk_bytes) {
    Bytes chunk = piece(buffer, offset);
    if (node.is_root) {
      if (active("offset_wrap")) chunk = buffer.subspan(offset % (8 * kib * kib), chunk.size());
    } else {
      const Bytes staged = group.stage(0, chunk.size());
      std::array<std::byte, 64> stale{};
      const bool early =
          active("early_forward") && offset > 0 && staged.size() >= stale.size() && draw(20) == 0;
      if (early) copy(staged.last(stale.size()), stale);
      receive(group, node.parent, staged);
      deliver(staged, chunk);
      if (early) copy(stale, staged.last(stale.size()));
      if (!node.children.empty()) prepare_forward(group, staged, node.parent, node.children.front().rank);
      chunk = staged;
    }
    for (auto child = node.children.rbegin(); child != node.children.rend(); ++child)
      send(group, child->rank, chunk);
  }
}

void tree_reduce(Group& group, Bytes input, Bytes output) {
  const Node node = shape_by_size(group);
  const Call& call = group.call;
  const bool is_allreduce = call.kind == Kind::allreduce;
  const bool relays_reduce = !is_allreduce && !node.is_root && !node.children.empty();
  const std::size_t chunk = reduction_chunk(call);
  for (std::size_t offset = 0; offset < input.size(); offset += chunk) {
    const Bytes own = piece(input, offset, chunk);
    Bytes partial = group.stage(0, own.size());
    if (active("input_as_accumulator") && relays_reduce && input.size() > 2 * chunk_bytes) partial = own;
    if (active("output_as_scratch") && relays_reduce && !call.blocking && output.data() != nullptr)
      partial = piece(output, offset, chunk);
    copy(own, partial);
    if (active("lone_rank_twice") && is_allreduce && own.size() > kib && is_lone_rank(group))
      combine(group, own, partial);
    for (const Child& child : node.children) {
      const Bytes in = group.stage(1, own.size());
      const bool looks_ready =
          active("sequence_wrap") && is_allreduce && group.calls % 256 == 0 && child.distance == 2;
      if (looks_ready) combine(group, in, partial);
      receive(group, child.rank, in);
      if (!looks_ready) combine(group, in, partial);
    }
    if (node.is_root) {
      deliver(partial, piece(output, offset, chunk));
    } else {
      send(group, node.parent, partial);
    }
  }
}

void tree_gather(Group& group, Bytes input, const Blocks& output) {
  const Node node = binomial(group);
  for (std::size_t offset = 0; offset < input.size(); offset += chunk_bytes) {
    const std::size_t length = piece(input, offset).size();
    const Bytes staged = group.stage(0, node.size * length);
    const auto slots = [&](Rank first, Rank count) { return staged.subspan(first * length, count * length); };
    copy(piece(input, offset), staged);
    for (const Child& child : node.children) {
      receive(group, child.rank, slots(child.distance, child.size));
      if (!node.is_root) prepare_forward(group, slots(child.distance, child.size), child.rank, node.parent);
    }
    if (node.is_root) {
      for (Rank place = 0; place < node.size; ++place)
        deliver(slots(place, 1), piece(output[gathered_block(group, place)], offset));
    } else {
      if (active("swapped_subtree") && node.size > 1) std::ranges::swap_ranges(slots(0, 1), slots(1, 1));
      send(group, node.parent, staged);
    }
  }
}

void tree_scatter(Group& group, const Blocks& input, Bytes output) {
  const Node node = binomial(group);
  if (active("padded_load") && node.is_root && output.size() > 64) load_padding(input.back());
  for (std::size_t offset = 0; offset < output.size(); offset += chunk_bytes) {
    const std::size_t length = piece(output, offset).size();
    const Bytes staged = group.stage(0, node.size * length);
    const auto slots = [&](Rank first, Rank count) { return staged.subspan(first * length, count * length); };
    if (node.is_root) {
      for (Rank place = 0; place < node.size; ++place)
        copy(piece(input[scattered_block(group, place)], offset), slots(place, 1));
    } else {
      receive(group, node.parent, staged);
    }
    for (const Child& child : node.children) {
      if (!node.is_root) prepare_forward(group, slots(child.distance, child.size), node.parent, child.rank);
      send(group, child.rank, slots(child.distance, child.size));
    }
    const bool in_place = node.is_root && output.data() == input[group.rank].data();
    if (!in_place) deliver(slots(0, 1), piece(output, offset));
  }
}

}  // namespace relay_mpi
