#include "backend/mpi/transfer.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "backend/mpi/library.hpp"
#include "oracle/job.hpp"

namespace dtest::mpi {
namespace {

constexpr int tag = 0;

void move_bytes(View to, const void* from) {
  if (to.count > 0 && to.data != from) std::memmove(to.data, from, to.bytes());
}

// MPI has no premulsum, so it is given a scaled copy of the input. The guards of a Trial's input cannot show
// a write beside that copy, so it has its own.
using oracle::guard_bytes;
constexpr std::byte guard_value{0xa5};

std::byte* fill_guards(const Memory& memory, std::size_t bytes) {
  std::byte* const data = std::fill_n(static_cast<std::byte*>(memory.data()), guard_bytes, guard_value);
  std::fill_n(data + bytes, guard_bytes, guard_value);
  return data;
}

void check_guards(const Memory& memory, std::size_t bytes) {
  const auto* const before = static_cast<const std::byte*>(memory.data());
  for (const std::byte* guard : {before, before + guard_bytes + bytes}) {
    if (std::count(guard, guard + guard_bytes, guard_value) == guard_bytes) continue;
    throw Error(std::string{"a write "} + (guard == before ? "before" : "after") +
                " the input, in the scaled copy that MPI was given");
  }
}

}  // namespace

template <class Blocking, class Nonblocking, class... Arguments>
void Transfer::call(const char* name, Blocking blocking, Nonblocking nonblocking, Arguments... arguments) {
  const int result = blocking_ ? blocking(arguments..., comm_) : nonblocking(arguments..., comm_, &request_);
  if (result == MPI_SUCCESS) return;
  const std::string function = blocking_
                                   ? std::string{"MPI_"} + name
                                   : std::string{"MPI_I"} + static_cast<char>(*name - 'A' + 'a') + (name + 1);
  check_mpi(result, function.c_str());
}

void Transfer::start(Platform& platform) {
  count_ = static_cast<int>(operation_.call.count);
  const int root = operation_.call.root;
  MPI_Datatype type = typing_.type;
  void* const input = operation_.input.data;
  void* const output = operation_.output.data;
  const bool in_place_at_root = operation_.in_place && rank_ == root;
  switch (operation_.call.collective) {
    case Collective::all_reduce:
    case Collective::reduce:
    case Collective::reduce_scatter:
    case Collective::reduce_scatter_v:
    case Collective::scan:
    case Collective::exscan: return start_reduction(platform);
    case Collective::all_gather_v:
      lay_out();
      return call("Allgatherv", MPI_Allgatherv, MPI_Iallgatherv, operation_.in_place ? MPI_IN_PLACE : input,
                  static_cast<int>(operation_.input.count), type, output, row(0), row(1), type);
    case Collective::broadcast:
      // MPI has one buffer, which it may write even on the root.
      if (rank_ == root) move_bytes(operation_.output, input);
      return call("Bcast", MPI_Bcast, MPI_Ibcast, output, count_, type, root);
    case Collective::all_gather:
      return call("Allgather", MPI_Allgather, MPI_Iallgather, operation_.in_place ? MPI_IN_PLACE : input,
                  count_, type, output, count_, type);
    case Collective::all_to_all:
      return call("Alltoall", MPI_Alltoall, MPI_Ialltoall, operation_.in_place ? MPI_IN_PLACE : input, count_,
                  type, output, count_, type);
    case Collective::all_to_all_v:
      lay_out();
      return call("Alltoallv", MPI_Alltoallv, MPI_Ialltoallv, input, row(0), row(1), type, output, row(2),
                  row(3), type);
    case Collective::gather:
      return call("Gather", MPI_Gather, MPI_Igather, in_place_at_root ? MPI_IN_PLACE : input, count_, type,
                  output, count_, type, root);
    case Collective::scatter:
      return call("Scatter", MPI_Scatter, MPI_Iscatter, input, count_, type,
                  in_place_at_root ? MPI_IN_PLACE : output, count_, type, root);
    case Collective::barrier: return call("Barrier", MPI_Barrier, MPI_Ibarrier);
    case Collective::send:
    case Collective::recv: return start_pairwise();
    case Collective::send_recv: throw Error("it must be given as a send and a recv");
    case Collective::put:
    case Collective::signal:
    case Collective::wait_signals: throw Error("it needs a window");
  }
}

void Transfer::start_reduction(Platform& platform) {
  const auto [collective, dtype, op, count, root] = operation_.call;
  const View& input = operation_.input;
  const bool in_place = operation_.in_place && (collective != Collective::reduce || rank_ == root);
  const void* send = in_place ? MPI_IN_PLACE : input.data;
  // In place, MPI takes the whole input from the receive buffer.
  void* receive = in_place ? input.data : operation_.in_place ? nullptr : operation_.output.data;
  if (op == Op::premulsum) {
    void* scaled = input.data;
    if (!in_place) {
      scaled_ = platform.allocate(guard_bytes + input.bytes() + guard_bytes);
      send = scaled = fill_guards(scaled_, input.bytes());
    }
    host_arithmetic::scale(input, scaled);
  }
  const auto [type, how] = typing_;
  if (collective == Collective::all_reduce)
    return call("Allreduce", MPI_Allreduce, MPI_Iallreduce, send, receive, count_, type, how);
  if (collective == Collective::reduce)
    return call("Reduce", MPI_Reduce, MPI_Ireduce, send, receive, count_, type, how, root);
  if (collective == Collective::scan)
    return call("Scan", MPI_Scan, MPI_Iscan, send, receive, count_, type, how);
  if (collective == Collective::exscan)
    return call("Exscan", MPI_Exscan, MPI_Iexscan, send, receive, count_, type, how);
  if (collective == Collective::reduce_scatter_v) {
    lay_out();
    return call("Reduce_scatter", MPI_Reduce_scatter, MPI_Ireduce_scatter, send, receive, row(0), type, how);
  }
  call("Reduce_scatter_block", MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, send, receive, count_,
       type, how);
}

void Transfer::lay_out() {
  for (const Blocks* blocks : {&operation_.sent, &operation_.received}) {
    for (const auto member : {&Block::count, &Block::offset}) {
      for (const Block& block : *blocks) {
        if (block.*member > INT_MAX) throw Error("MPI takes counts and offsets below 2^31");
        layout_.push_back(static_cast<int>(block.*member));
      }
    }
  }
}

void Transfer::start_pairwise() {
  const int peer = operation_.call.root;
  blocking_ = blocking_ && !operation_.grouped;
  if (operation_.call.collective == Collective::send)
    return call("Send", MPI_Send, MPI_Isend, operation_.input.data, count_, typing_.type, peer, tag);
  if (blocking_) return;
  check_mpi(MPI_Irecv(operation_.output.data, count_, typing_.type, peer, tag, comm_, &request_),
            "MPI_Irecv");
}

/// MPI_Recv cannot be left again, so it is entered only once the message is there.
bool Transfer::try_to_receive() const {
  const int peer = operation_.call.root;
  int arrived = 0;
  check_mpi(MPI_Iprobe(peer, tag, comm_, &arrived, MPI_STATUS_IGNORE), "MPI_Iprobe");
  if (arrived == 0) return false;
  check_mpi(MPI_Recv(operation_.output.data, count_, typing_.type, peer, tag, comm_, MPI_STATUS_IGNORE),
            "MPI_Recv");
  return true;
}

bool Transfer::test() {
  if (blocking_ && operation_.call.collective == Collective::recv) return try_to_receive();
  int done = 1;
  if (!blocking_) check_mpi(MPI_Test(&request_, &done, MPI_STATUS_IGNORE), "MPI_Test");
  if (done != 0) finish();
  return done != 0;
}

void Transfer::finish() const {
  const auto [collective, dtype, op, count, root] = operation_.call;
  if (scaled_.data() != nullptr) check_guards(scaled_, operation_.input.bytes());
  // MPI leaves an in-place block at the start of the input.
  if (reduces(collective) && input_has_blocks(collective) && operation_.in_place)
    move_bytes(operation_.output, operation_.input.data);
  if (reduces(collective) && op == Op::avg && (collective != Collective::reduce || rank_ == root))
    host_arithmetic::divide(operation_.output, size_);
}

}  // namespace dtest::mpi
