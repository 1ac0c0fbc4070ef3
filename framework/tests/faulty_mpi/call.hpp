#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

namespace faulty_mpi {

enum class Collective {
  all_reduce,
  broadcast,
  reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  all_to_all_v,
  gather,
  scatter,
  send_receive
};

/// Derived types are opaque: only their size is known.
enum class Number { signed_integer, unsigned_integer, floating, opaque };

inline constexpr int everyone = -1;

/// The elements of a buffer that go to one peer, or come from one.
struct Block {
  int peer = everyone;
  std::size_t first = 0;
  std::size_t count = 0;
};

/// One intercepted collective, send or receive, as this rank sees it.
struct Call {
  Collective collective = Collective::all_reduce;
  bool blocking = true;
  bool in_place = false;
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int ranks = 0;
  int root = everyone;
  MPI_Op op = MPI_OP_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  Number number = Number::opaque;
  std::size_t width = 0;  ///< Bytes in an element.
  std::size_t count = 0;  ///< Elements in a block, or in the largest.

  /// The caller's buffers, which overlap in place. One that the call does not use on this rank is empty.
  std::span<std::byte> input;
  std::span<std::byte> output;
  std::vector<Block> sent;
  std::vector<Block> received;
  /// An element of each buffer, or gap in one, that the caller passed and that MPI must leave alone.
  std::vector<std::span<std::byte>> unused;

  // The rest is filled in only for a call that the fault strikes.

  std::vector<std::byte> old_input;
  std::vector<std::byte> old_output;
  /// What the real library gets from this rank. Changing it leaves a separate input buffer as it was.
  std::span<std::byte> contribution;
  std::vector<std::byte> staging;
  /// For a fault that needs a second reduction, which is complete before the fault's `after` runs.
  std::vector<double> side_data;
  std::vector<std::byte> side_copy;
  MPI_Request side_request = MPI_REQUEST_NULL;

  std::size_t bytes() const { return count * width; }
  bool is(Number kind, std::size_t size) const { return number == kind && width == size; }
  bool is_integer() const { return number == Number::signed_integer || number == Number::unsigned_integer; }
  bool is_floating() const { return number == Number::floating; }
  bool compares() const { return op == MPI_MIN || op == MPI_MAX; }
  bool on_last_rank() const { return rank == ranks - 1; }
  bool reduces() const { return op != MPI_OP_NULL; }
  /// Where the output starts in the reduction of the whole inputs.
  std::size_t first_of_result() const {
    return collective == Collective::reduce_scatter ? count * static_cast<std::size_t>(rank) : 0;
  }
};

/// What every call has. Buffers and blocks are left empty.
Call describe(Collective collective, int count, MPI_Datatype type, MPI_Comm comm);

/// Copies the caller's buffers and sets `contribution`. The call must stay where it is afterwards.
void take_snapshots(Call& call);

/// Starts to sum `side_data` over the group. Only for a fault that strikes all of its ranks or none.
void start_side_sum(Call& call);

/// Likewise starts to reduce `side_copy`, with the call's own type and op.
void start_side_reduction(Call& call);

template <class T>
std::span<T> elements(std::span<std::byte> bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

/// Replaces each element x with change(x), if the call's elements are one of the types `T`.
template <class... T, class Change>
void transform(const Call& call, std::span<std::byte> bytes, Change change) {
  const auto as = [&]<class U>(U /*type*/) {
    const Number number = std::is_floating_point_v<U> ? Number::floating
                          : std::is_signed_v<U>       ? Number::signed_integer
                                                      : Number::unsigned_integer;
    if (!call.is(number, sizeof(U))) return;
    for (U& x : elements<U>(bytes)) x = static_cast<U>(change(x));
  };
  (as(T{}), ...);
}

template <class Change>
void transform_floats(const Call& call, std::span<std::byte> bytes, Change change) {
  transform<float, double>(call, bytes, change);
}

template <class Change>
void transform_integers(const Call& call, std::span<std::byte> bytes, Change change) {
  transform<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t,
            std::uint64_t>(call, bytes, change);
}

}  // namespace faulty_mpi
