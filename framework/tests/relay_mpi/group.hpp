// What the layer keeps for each communicator, and what it knows of one call.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace relay_mpi {

using Bytes = std::span<std::byte>;
using Rank = std::size_t;

constexpr std::size_t kib = 1024;
constexpr std::size_t page_bytes = 4 * kib;
constexpr std::size_t chunk_bytes = 128 * kib;

enum class Kind { allreduce, broadcast, reduce, allgather, reducescatter, gather, scatter, alltoall };

/// The arguments of a collective, apart from its communicator and buffers.
struct Call {
  Kind kind = Kind::allreduce;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  int count = 0;
  MPI_Op op = MPI_OP_NULL;
  int root = 0;
  bool blocking = true;
  std::size_t width = 0;  ///< The bytes in one element.

  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(count) * width; }
};

struct Group {
  MPI_Comm comm = MPI_COMM_NULL;  ///< A private duplicate, so that no message matches one of the program's.
  Rank rank = 0;
  Rank size = 0;
  std::vector<int> world_ranks;
  Call call;
  Call previous;
  std::size_t calls = 0;  ///< The collectives so far, with the current one.
  std::array<std::vector<std::byte>, 2> stages;
  Bytes registered;  ///< The block that an all-to-all last registered for sending.
  std::vector<std::byte> registered_page;

  /// The start of one of the two staging buffers, which keep their contents from call to call.
  Bytes stage(std::size_t number, std::size_t bytes);
  [[nodiscard]] Rank ahead(Rank steps) const { return (rank + steps) % size; }
  [[nodiscard]] Rank behind(Rank steps) const { return (rank + size - steps % size) % size; }
};

/// The state of `comm`. The first call for a communicator is collective.
Group& group_of(MPI_Comm comm);

/// The world rank of a member of the intracommunicator `comm`.
int world_rank_of(MPI_Comm comm, int rank);

/// The bytes in one element of `type`, or 0 if it is null, empty or has gaps.
std::size_t contiguous_width(MPI_Datatype type);

bool is_intracommunicator(MPI_Comm comm);

/// Gives the program a request that is already finished.
inline int finish_at_once(MPI_Comm comm, MPI_Request* request) {
  return PMPI_Irecv(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, request);
}

struct MpiError {
  int code;
};

inline void check(int code) {
  if (code != MPI_SUCCESS) throw MpiError{code};
}

/// MPI's send buffers are const; only a fault writes to one.
inline Bytes bytes_at(const void* data, std::size_t bytes) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), bytes};
}

}  // namespace relay_mpi
