#include "describe.hpp"

#include <algorithm>
#include <functional>

namespace faulty_mpi {
namespace {

using Blocks = std::vector<Block>;

Blocks one_block(const Call& call, int peer) { return {{peer, 0, call.count}}; }

Blocks block_for_each_rank(const Call& call) {
  Blocks blocks;
  for (int peer = 0; peer < call.ranks; ++peer)
    blocks.push_back({peer, blocks.size() * call.count, call.count});
  return blocks;
}

Blocks block_for_each_rank(const Call& call, UnevenBlocks uneven) {
  Blocks blocks;
  for (int peer = 0; peer < call.ranks; ++peer) {
    if (uneven.counts[peer] == 0) continue;
    blocks.push_back({peer, static_cast<std::size_t>(uneven.offsets[peer]),
                      static_cast<std::size_t>(uneven.counts[peer])});
  }
  return blocks;
}

// Writing to the input is one of the faults.
std::byte* writable(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

std::span<std::byte> covering(const Call& call, const void* data, const Blocks& blocks) {
  std::size_t end = 0;
  for (const Block& block : blocks) end = std::max(end, block.first + block.count);
  return {writable(data), end * call.width};
}

void set_output(Call& call, void* receive, Blocks blocks) {
  call.output = covering(call, receive, blocks);
  call.received = std::move(blocks);
}

void set_input(Call& call, const void* send, Blocks blocks, const void* if_in_place = nullptr) {
  call.in_place = send == MPI_IN_PLACE;
  call.input = covering(call, call.in_place ? if_in_place : send, blocks);
  call.sent = std::move(blocks);
}

const std::byte* own_block(const Call& call) {
  return call.output.data() + static_cast<std::size_t>(call.rank) * call.bytes();
}

/// A rank may pass anything for a buffer that only the root needs, such as null or its other buffer.
void set_unused(Call& call, const void* data, std::span<const std::byte> other) {
  if (data == nullptr || data == MPI_IN_PLACE) return;
  std::byte* const first = writable(data);
  const std::less<const std::byte*> below;
  if (below(first, other.data()) || !below(first, other.data() + other.size()))
    call.unused.emplace_back(first, call.width);
}

Call describe_rooted(Collective collective, Elements on_root, Elements elsewhere, int root, MPI_Comm comm) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  const auto [count, type] = rank == root ? on_root : elsewhere;
  Call call = describe(collective, count, type, comm);
  call.root = root;
  return call;
}

}  // namespace

Call describe_all_reduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                         MPI_Comm comm) {
  Call call = describe(Collective::all_reduce, count, type, comm);
  call.op = op;
  set_output(call, receive, one_block(call, everyone));
  set_input(call, send, one_block(call, everyone), receive);
  return call;
}

Call describe_reduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, int root,
                     MPI_Comm comm) {
  Call call = describe(Collective::reduce, count, type, comm);
  call.op = op;
  call.root = root;
  set_input(call, send, one_block(call, root), receive);
  if (call.rank == root) {
    set_output(call, receive, one_block(call, everyone));
  } else {
    set_unused(call, receive, call.input);
  }
  return call;
}

Call describe_reduce_scatter(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm) {
  Call call = describe(Collective::reduce_scatter, count, type, comm);
  call.op = op;
  set_output(call, receive, one_block(call, everyone));
  set_input(call, send, block_for_each_rank(call), receive);
  return call;
}

Call describe_broadcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  Call call = describe(Collective::broadcast, count, type, comm);
  call.root = root;
  if (call.rank == root) {
    set_input(call, buffer, one_block(call, everyone));
  } else {
    set_output(call, buffer, one_block(call, root));
  }
  return call;
}

Call describe_all_gather(const void* send, void* receive, int count, MPI_Datatype type, MPI_Comm comm) {
  Call call = describe(Collective::all_gather, count, type, comm);
  set_output(call, receive, block_for_each_rank(call));
  set_input(call, send, one_block(call, everyone), own_block(call));
  return call;
}

Call describe_all_to_all(const void* send, void* receive, int count, MPI_Datatype type, MPI_Comm comm) {
  Call call = describe(Collective::all_to_all, count, type, comm);
  set_output(call, receive, block_for_each_rank(call));
  set_input(call, send, block_for_each_rank(call), receive);
  return call;
}

Call describe_all_to_all_v(const void* send, UnevenBlocks sent, void* receive, UnevenBlocks received,
                           MPI_Datatype type, MPI_Comm comm) {
  Call call = describe(Collective::all_to_all_v, 0, type, comm);
  set_output(call, receive, block_for_each_rank(call, received));
  set_input(call, send, block_for_each_rank(call, send == MPI_IN_PLACE ? received : sent), receive);
  for (const Block& block : call.sent) call.count = std::max(call.count, block.count);

  Blocks in_order = call.received;
  std::ranges::sort(in_order, {}, &Block::first);
  std::size_t end = 0;
  for (const Block& block : in_order) {
    call.count = std::max(call.count, block.count);
    if (block.first > end) call.unused.push_back(call.output.subspan(end * call.width, call.width));
    end = block.first + block.count;
  }
  return call;
}

Call describe_gather(const void* send, Elements sent, void* receive, Elements received, int root,
                     MPI_Comm comm) {
  Call call = describe_rooted(Collective::gather, received, sent, root, comm);
  if (call.rank == root) {
    set_output(call, receive, block_for_each_rank(call));
    set_input(call, send, one_block(call, root), own_block(call));
  } else {
    set_input(call, send, one_block(call, root));
    set_unused(call, receive, call.input);
  }
  return call;
}

Call describe_scatter(const void* send, Elements sent, void* receive, Elements received, int root,
                      MPI_Comm comm) {
  Call call = describe_rooted(Collective::scatter, sent, received, root, comm);
  if (call.rank == root) set_input(call, send, block_for_each_rank(call));
  call.in_place = receive == MPI_IN_PLACE;
  if (!call.in_place) set_output(call, receive, one_block(call, root));
  if (call.rank != root) set_unused(call, send, call.output);
  return call;
}

Call describe_send(const void* send, int count, MPI_Datatype type, int peer, MPI_Comm comm) {
  Call call = describe(Collective::send_receive, count, type, comm);
  set_input(call, send, one_block(call, peer));
  return call;
}

Call describe_receive(void* receive, int count, MPI_Datatype type, int peer, MPI_Comm comm) {
  Call call = describe(Collective::send_receive, count, type, comm);
  set_output(call, receive, one_block(call, peer));
  return call;
}

}  // namespace faulty_mpi
