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
  put,  ///< One-sided, as are the next two.
  signal,
  wait_signals,
  all_gather_v,
  reduce_scatter_v,
  scan,
  exscan,
};

struct Call {
  Collective collective = Collective::all_reduce;
  Dtype dtype = Dtype::float32;
  Op op = Op::sum;  ///< Only for a reduction.
  std::size_t count = 0;
  int root = 0;  ///< Or the peer of a call between two ranks, or the shift of a `send_recv`.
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

/// Each rank gives its own number of elements, from 0 to `most`.
struct AllGatherV : Call {
  AllGatherV(Dtype type, std::size_t most) : Call{Collective::all_gather_v, type, Op::sum, most} {}
};
/// Each rank gets its own number of elements, from 0 to `most`.
struct ReduceScatterV : Call {
  ReduceScatterV(Dtype type, Op how, std::size_t most)
      : Call{Collective::reduce_scatter_v, type, how, most} {}
};
/// Rank r gets the reduction over the ranks 0 to r.
struct Scan : Call {
  Scan(Dtype type, Op how, std::size_t n) : Call{Collective::scan, type, how, n} {}
};
/// Rank r gets the reduction over the ranks 0 to r - 1, and rank 0 nothing.
struct Exscan : Call {
  Exscan(Dtype type, Op how, std::size_t n) : Call{Collective::exscan, type, how, n} {}
};

/// The elements of a buffer that go to, or come from, one rank in an uneven collective.
struct Block {
  std::size_t offset = 0;
  std::size_t count = 0;
};
/// One for each rank.
using Blocks = std::vector<Block>;

/// How a collective uses its input or its output.
struct BufferTraits {
  bool has_blocks = false;  ///< The buffer holds `count` elements for each rank.
  bool root_only = false;   ///< Only the root's buffer is used.
};

/// All that dtest's plans, checks of arguments, benchmarks and reports know of a collective.
struct CollectiveTraits {
  std::string_view name;
  std::string_view suite;  ///< Empty for a call that no Trial describes, such as `send`.
  BufferTraits input = {};
  BufferTraits output = {};
  bool reduces = false;
  bool has_algorithm = false;  ///< NCCL chooses one. It makes the others of sends and receives.
  std::string_view peer = {};  ///< For a call between two ranks, what `Call::root` means there.
  std::string_view test = {};  ///< Its name within a suite that is named after another collective.

  [[nodiscard]] constexpr bool has_blocks() const { return input.has_blocks || output.has_blocks; }
  [[nodiscard]] constexpr bool has_root() const { return input.root_only || output.root_only; }
  [[nodiscard]] constexpr bool is_pairwise() const { return !peer.empty(); }
  [[nodiscard]] constexpr bool has_in_place_form() const {
    return !is_pairwise() && !(input.has_blocks && output.has_blocks);
  }
};

/// A value that is no collective has no name. Inlining leaves only the member that a timed call asks for.
[[gnu::always_inline]] constexpr CollectiveTraits traits_of(Collective collective) {
  constexpr BufferTraits whole;
  constexpr BufferTraits blocks{.has_blocks = true};
  constexpr BufferTraits at_root{.has_blocks = false, .root_only = true};
  constexpr BufferTraits blocks_at_root{.has_blocks = true, .root_only = true};
  switch (collective) {
    case Collective::all_reduce: return {"all_reduce", "allreduce", whole, whole, true, true};
    case Collective::broadcast: return {"broadcast", "broadcast", at_root, whole, false, true};
    case Collective::reduce: return {"reduce", "reduce", whole, at_root, true, true};
    case Collective::all_gather: return {"all_gather", "allgather", whole, blocks, false, true};
    case Collective::reduce_scatter: return {"reduce_scatter", "reducescatter", blocks, whole, true, true};
    case Collective::all_to_all: return {"all_to_all", "alltoall", blocks, blocks};
    case Collective::all_to_all_v:
      return {"all_to_all_v", "alltoall", blocks, blocks, false, false, "", "uneven"};
    case Collective::gather: return {"gather", "gather", whole, blocks_at_root};
    case Collective::scatter: return {"scatter", "scatter", blocks_at_root, whole};
    case Collective::send_recv: return {"send_recv", "sendrecv", whole, whole, false, false, "shift"};
    case Collective::send: return {"send", "", whole, whole, false, false, "to"};
    case Collective::recv: return {"recv", "", whole, whole, false, false, "from"};
    case Collective::barrier: return {"library_barrier", "barrier"};
    case Collective::put: return {"put", "", whole, whole, false, false, "to"};
    case Collective::signal: return {"signal", "", whole, whole, false, false, "to"};
    case Collective::wait_signals: return {"wait_signals", "", whole, whole, false, false, "from"};
    case Collective::all_gather_v:
      return {"all_gather_v", "allgather", whole, blocks, false, false, "", "uneven"};
    case Collective::reduce_scatter_v:
      return {"reduce_scatter_v", "reducescatter", blocks, whole, true, false, "", "uneven"};
    case Collective::scan: return {"scan", "scan", whole, whole, true};
    case Collective::exscan: return {"exscan", "scan", whole, whole, true, false, "", "exclusive"};
  }
  return {};
}

constexpr bool reduces(Collective collective) { return traits_of(collective).reduces; }

constexpr bool is_one_sided(Collective collective) {
  return collective >= Collective::put && collective <= Collective::wait_signals;
}

constexpr std::string_view name(Collective collective) { return traits_of(collective).name; }

/// "all_reduce(float32, sum, 4097)" or "gather(int8, 13, root 2)"
std::string describe(const Call& call);

}  // namespace dtest
