// The entry points that LD_PRELOAD puts before those of the real MPI.

#include "collectives.hpp"

extern "C" {

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  const auto result = relay_mpi::allreduce(in, out, count, type, op, comm, nullptr);
  return result ? *result : PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  const auto result = relay_mpi::allreduce(in, out, count, type, op, comm, request);
  return result ? *result : PMPI_Iallreduce(in, out, count, type, op, comm, request);
}

int MPI_Reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
  const auto result = relay_mpi::reduce(in, out, count, type, op, root, comm, nullptr);
  return result ? *result : PMPI_Reduce(in, out, count, type, op, root, comm);
}

int MPI_Ireduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm,
                MPI_Request* request) {
  const auto result = relay_mpi::reduce(in, out, count, type, op, root, comm, request);
  return result ? *result : PMPI_Ireduce(in, out, count, type, op, root, comm, request);
}

int MPI_Reduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm) {
  const auto result = relay_mpi::reduce_scatter_block(in, out, count, type, op, comm, nullptr);
  return result ? *result : PMPI_Reduce_scatter_block(in, out, count, type, op, comm);
}

int MPI_Ireduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                              MPI_Comm comm, MPI_Request* request) {
  const auto result = relay_mpi::reduce_scatter_block(in, out, count, type, op, comm, request);
  return result ? *result : PMPI_Ireduce_scatter_block(in, out, count, type, op, comm, request);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  const auto result = relay_mpi::bcast(data, count, type, root, comm, nullptr);
  return result ? *result : PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Ibcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request* request) {
  const auto result = relay_mpi::bcast(data, count, type, root, comm, request);
  return result ? *result : PMPI_Ibcast(data, count, type, root, comm, request);
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm) {
  const auto result = relay_mpi::allgather(in, in_count, in_type, out, out_count, out_type, comm, nullptr);
  return result ? *result : PMPI_Allgather(in, in_count, in_type, out, out_count, out_type, comm);
}

int MPI_Iallgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                   MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request) {
  const auto result = relay_mpi::allgather(in, in_count, in_type, out, out_count, out_type, comm, request);
  return result ? *result : PMPI_Iallgather(in, in_count, in_type, out, out_count, out_type, comm, request);
}

int MPI_Gather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
               MPI_Datatype out_type, int root, MPI_Comm comm) {
  const auto result = relay_mpi::gather(in, in_count, in_type, out, out_count, out_type, root, comm, nullptr);
  return result ? *result : PMPI_Gather(in, in_count, in_type, out, out_count, out_type, root, comm);
}

int MPI_Igather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                MPI_Datatype out_type, int root, MPI_Comm comm, MPI_Request* request) {
  const auto result = relay_mpi::gather(in, in_count, in_type, out, out_count, out_type, root, comm, request);
  return result ? *result
                : PMPI_Igather(in, in_count, in_type, out, out_count, out_type, root, comm, request);
}

int MPI_Scatter(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                MPI_Datatype out_type, int root, MPI_Comm comm) {
  const auto result =
      relay_mpi::scatter(in, in_count, in_type, out, out_count, out_type, root, comm, nullptr);
  return result ? *result : PMPI_Scatter(in, in_count, in_type, out, out_count, out_type, root, comm);
}

int MPI_Iscatter(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, int root, MPI_Comm comm, MPI_Request* request) {
  const auto result =
      relay_mpi::scatter(in, in_count, in_type, out, out_count, out_type, root, comm, request);
  return result ? *result
                : PMPI_Iscatter(in, in_count, in_type, out, out_count, out_type, root, comm, request);
}

int MPI_Alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm) {
  const auto result = relay_mpi::alltoall(in, in_count, in_type, out, out_count, out_type, comm, nullptr);
  return result ? *result : PMPI_Alltoall(in, in_count, in_type, out, out_count, out_type, comm);
}

int MPI_Ialltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm, MPI_Request* request) {
  const auto result = relay_mpi::alltoall(in, in_count, in_type, out, out_count, out_type, comm, request);
  return result ? *result : PMPI_Ialltoall(in, in_count, in_type, out, out_count, out_type, comm, request);
}

int MPI_Alltoallv(const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type,
                  void* out, const int* out_counts, const int* out_offsets, MPI_Datatype out_type,
                  MPI_Comm comm) {
  const auto result = relay_mpi::alltoallv(in, in_counts, in_offsets, in_type, out, out_counts, out_offsets,
                                           out_type, comm, nullptr);
  return result ? *result
                : PMPI_Alltoallv(in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type,
                                 comm);
}

int MPI_Ialltoallv(const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type,
                   void* out, const int* out_counts, const int* out_offsets, MPI_Datatype out_type,
                   MPI_Comm comm, MPI_Request* request) {
  const auto result = relay_mpi::alltoallv(in, in_counts, in_offsets, in_type, out, out_counts, out_offsets,
                                           out_type, comm, request);
  return result ? *result
                : PMPI_Ialltoallv(in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type,
                                  comm, request);
}

}  // extern "C"
