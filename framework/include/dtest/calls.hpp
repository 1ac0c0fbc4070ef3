// A collective call as a value. `count` is in elements, as in NCCL: of one block where a buffer holds a block
// for each rank.
#pragma once

#include <string>
#include <vector>

#include <dtest/types.hpp>

namespace dtest {

enum class Collective : std::uint8_t {
  all_reduce,
  broadcast,
  reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  all_to_all_v,
  gather,
  scatter,
  send_recv,  ///< Describes a Trial. A backend gets its `send` and its `recv`.
  send,
  recv,
  barrier,
};

struct Call {
  Collective collective = Collective::all_reduce;
  Dtype dtype = Dtype::float32;
  Op op = Op::sum;  ///< Only for a reduction.
  std::size_t count = 0;
  int root = 0;  ///< Or the peer of a `send` or `recv`, or the shift of a `send_recv`.
};

struct AllReduce : Call {
  AllReduce(Dtype type, Op how, std::size_t n) : Call{Collective::all_reduce, type, how, n} {}
};
struct Broadcast : Call {
  Broadcast(Dtype type, std::size_t n, int from) : Call{Collective::broadcast, type, Op::sum, n, from} {}
};
struct Reduce : Call {
  Reduce(Dtype type, Op how, std::size_t n, int to) : Call{Collective::reduce, type, how, n, to} {}
};
struct AllGather : Call {
  AllGather(Dtype type, std::size_t n) : Call{Collective::all_gather, type, Op::sum, n} {}
};
struct ReduceScatter : Call {
  ReduceScatter(Dtype type, Op how, std::size_t n) : Call{Collective::reduce_scatter, type, how, n} {}
};
struct AllToAll : Call {
  AllToAll(Dtype type, std::size_t n) : Call{Collective::all_to_all, type, Op::sum, n} {}
};
/// Each pair of ranks exchanges its own number of elements, from 0 to `most`.
struct AllToAllV : Call {
  AllToAllV(Dtype type, std::size_t most) : Call{Collective::all_to_all_v, type, Op::sum, most} {}
};
struct Gather : Call {
  Gather(Dtype type, std::size_t n, int to) : Call{Collective::gather, type, Op::sum, n, to} {}
};
struct Scatter : Call {
  Scatter(Dtype type, std::size_t n, int from) : Call{Collective::scatter, type, Op::sum, n, from} {}
};
/// Each rank sends to the one `shift` places after it, around the ring.
struct SendRecv : Call {
  SendRecv(Dtype type, std::size_t n, int shift) : Call{Collective::send_recv, type, Op::sum, n, shift} {}
};

/// The elements of a buffer that go to, or come from, one rank in an uneven all-to-all.
struct Block {
  std::size_t offset = 0;
  std::size_t count = 0;
};
/// One for each rank.
using Blocks = std::vector<Block>;

constexpr bool reduces(Collective collective) {
  return collective == Collective::all_reduce || collective == Collective::reduce ||
         collective == Collective::reduce_scatter;
}

std::string_view name(Collective collective);

/// "all_reduce(float32, sum, 4097)" or "gather(int8, 13, root 2)"
std::string describe(const Call& call);

}  // namespace dtest
