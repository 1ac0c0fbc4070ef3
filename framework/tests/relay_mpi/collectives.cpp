// Turns the arguments of a collective into blocks and chooses an algorithm.

#include "collectives.hpp"

#include <utility>

#include "algorithms.hpp"
#include "steps.hpp"

namespace relay_mpi {
namespace {

constexpr std::size_t ring_threshold = 32 * kib;

/// Calls that are invalid are left to the real MPI too, which reports them.
bool is_supported(const Call& call, MPI_Comm comm) {
  if (call.width == 0 || call.count < 0 || !is_intracommunicator(comm)) return false;
  int size = 0;
  PMPI_Comm_size(comm, &size);
  if (call.root < 0 || call.root >= size) return false;
  if (call.kind != Kind::allreduce && call.kind != Kind::reduce && call.kind != Kind::reducescatter)
    return true;
  int commutes = 0;
  if (call.op != MPI_OP_NULL) PMPI_Op_commutative(call.op, &commutes);
  return commutes != 0;
}

/// Runs `algorithm(group, bytes in a block)` to its end. `request` is null in a blocking call.
template <class Algorithm>
Result run(Call call, MPI_Comm comm, MPI_Request* request, Algorithm algorithm) {
  call.width = contiguous_width(call.type);
  call.blocking = request == nullptr;
  if (!is_supported(call, comm)) return std::nullopt;
  try {
    Group& group = group_of(comm);
    group.previous = std::exchange(group.call, call);
    ++group.calls;
    algorithm(group, call.bytes());
  } catch (const MpiError& error) {
    PMPI_Comm_call_errhandler(comm, error.code);
    return error.code;
  }
  return call.blocking ? MPI_SUCCESS : finish_at_once(comm, request);
}

bool is_root(MPI_Comm comm, int root) {
  int rank = MPI_UNDEFINED;
  if (comm != MPI_COMM_NULL) PMPI_Comm_rank(comm, &rank);
  return rank == root;
}

/// Divides `count` elements among the ranks. The first blocks take the remainder.
Blocks split(const Group& group, const void* data, std::size_t count) {
  Blocks blocks;
  std::byte* next = bytes_at(data, 0).data();
  for (Rank rank = 0; rank < group.size; ++rank) {
    blocks.emplace_back(next, (count / group.size + (rank < count % group.size ? 1 : 0)) * group.call.width);
    next += blocks.back().size();
  }
  return blocks;
}

Blocks even_blocks(const Group& group, const void* data) {
  return split(group, data, group.size * static_cast<std::size_t>(group.call.count));
}

Blocks uneven_blocks(const Group& group, const void* data, const int* counts, const int* offsets,
                     std::size_t width) {
  Blocks blocks;
  for (Rank rank = 0; rank < group.size; ++rank) {
    if (counts[rank] < 0) throw MpiError{MPI_ERR_COUNT};
    blocks.emplace_back(bytes_at(data, 0).data() + offsets[rank] * static_cast<std::ptrdiff_t>(width),
                        static_cast<std::size_t>(counts[rank]) * width);
  }
  return blocks;
}

void alltoall_in_place(Group& group, const Blocks& blocks) {
  std::vector<std::vector<std::byte>> copies;
  for (const Bytes block : blocks) copies.emplace_back(block.begin(), block.end());
  pairwise_alltoall(group, Blocks(copies.begin(), copies.end()), blocks);
}

const void* input_of(const void* in, const void* out) { return in == MPI_IN_PLACE ? out : in; }

bool has_gaps(const void* data, MPI_Datatype type) {
  return data != MPI_IN_PLACE && contiguous_width(type) == 0;
}

bool sizes_differ(const void* in, int in_count, MPI_Datatype in_type, int out_count, MPI_Datatype out_type) {
  return in != MPI_IN_PLACE && static_cast<std::size_t>(in_count) * contiguous_width(in_type) !=
                                   static_cast<std::size_t>(out_count) * contiguous_width(out_type);
}

}  // namespace

Result allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                 MPI_Request* request) {
  return run({Kind::allreduce, type, count, op}, comm, request, [&](Group& group, std::size_t bytes) {
    if (bytes < ring_threshold) {
      tree_reduce(group, bytes_at(input_of(in, out), bytes), bytes_at(out, bytes));
      return tree_broadcast(group, bytes_at(out, bytes));
    }
    const auto elements = static_cast<std::size_t>(count);
    const Blocks output = split(group, out, elements);
    ring_reduce_scatter(group, split(group, input_of(in, out), elements), output[group.rank]);
    ring_allgather(group, output);
  });
}

Result reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm,
              MPI_Request* request) {
  return run({Kind::reduce, type, count, op, root}, comm, request, [&](Group& group, std::size_t bytes) {
    tree_reduce(group, bytes_at(input_of(in, out), bytes), bytes_at(out, bytes));
  });
}

Result reduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                            MPI_Request* request) {
  return run({Kind::reducescatter, type, count, op}, comm, request, [&](Group& group, std::size_t bytes) {
    ring_reduce_scatter(group, even_blocks(group, input_of(in, out)), bytes_at(out, bytes));
  });
}

Result bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request* request) {
  return run({Kind::broadcast, type, count, MPI_OP_NULL, root}, comm, request,
             [&](Group& group, std::size_t bytes) { tree_broadcast(group, bytes_at(data, bytes)); });
}

Result allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request) {
  if (sizes_differ(in, in_count, in_type, out_count, out_type)) return std::nullopt;
  return run({Kind::allgather, out_type, out_count}, comm, request, [&](Group& group, std::size_t bytes) {
    const Blocks output = even_blocks(group, out);
    if (in != MPI_IN_PLACE) deliver(bytes_at(in, bytes), output[group.rank]);
    ring_allgather(group, output);
  });
}

Result gather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
              MPI_Datatype out_type, int root, MPI_Comm comm, MPI_Request* request) {
  if (has_gaps(in, in_type)) return std::nullopt;
  const bool at_root = is_root(comm, root);
  const Call call{Kind::gather, at_root ? out_type : in_type, at_root ? out_count : in_count, MPI_OP_NULL,
                  root};
  return run(call, comm, request, [&](Group& group, std::size_t bytes) {
    const Blocks output = at_root ? even_blocks(group, out) : Blocks{};
    tree_gather(group, at_root && in == MPI_IN_PLACE ? output[group.rank] : bytes_at(in, bytes), output);
  });
}

Result scatter(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
               MPI_Datatype out_type, int root, MPI_Comm comm, MPI_Request* request) {
  if (has_gaps(out, out_type)) return std::nullopt;
  const bool at_root = is_root(comm, root);
  const Call call{Kind::scatter, at_root ? in_type : out_type, at_root ? in_count : out_count, MPI_OP_NULL,
                  root};
  return run(call, comm, request, [&](Group& group, std::size_t bytes) {
    const Blocks input = at_root ? even_blocks(group, in) : Blocks{};
    tree_scatter(group, input, at_root && out == MPI_IN_PLACE ? input[group.rank] : bytes_at(out, bytes));
  });
}

Result alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request) {
  if (sizes_differ(in, in_count, in_type, out_count, out_type)) return std::nullopt;
  return run({Kind::alltoall, out_type, out_count}, comm, request, [&](Group& group, std::size_t /*bytes*/) {
    if (in == MPI_IN_PLACE) return alltoall_in_place(group, even_blocks(group, out));
    pairwise_alltoall(group, even_blocks(group, in), even_blocks(group, out));
  });
}

Result alltoallv(const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type, void* out,
                 const int* out_counts, const int* out_offsets, MPI_Datatype out_type, MPI_Comm comm,
                 MPI_Request* request) {
  if (has_gaps(in, in_type)) return std::nullopt;
  return run({Kind::alltoall, out_type}, comm, request, [&](Group& group, std::size_t /*bytes*/) {
    const Blocks output = uneven_blocks(group, out, out_counts, out_offsets, group.call.width);
    if (in == MPI_IN_PLACE) return alltoall_in_place(group, output);
    pairwise_alltoall(group, uneven_blocks(group, in, in_counts, in_offsets, contiguous_width(in_type)),
                      output);
  });
}

}  // namespace relay_mpi
