// MPI's collectives over this layer's algorithms. They take MPI's arguments; `request` is null in a blocking
// call.
#pragma once

#include <mpi.h>

#include <optional>

namespace relay_mpi {

/// An MPI error code, or nothing if the call is left to the real MPI.
using Result = std::optional<int>;

Result allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                 MPI_Request* request);
Result reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm,
              MPI_Request* request);
Result reduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                            MPI_Request* request);
Result bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request* request);
Result allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request);
Result gather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
              MPI_Datatype out_type, int root, MPI_Comm comm, MPI_Request* request);
Result scatter(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
               MPI_Datatype out_type, int root, MPI_Comm comm, MPI_Request* request);
Result alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request);
Result alltoallv(const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type, void* out,
                 const int* out_counts, const int* out_offsets, MPI_Datatype out_type, MPI_Comm comm,
                 MPI_Request* request);

}  // namespace relay_mpi
