#pragma once

// Turns the arguments of each MPI call into a Call. Senders and receivers must use the same type.

#include <mpi.h>

#include "call.hpp"

namespace faulty_mpi {

struct Elements {
  int count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

/// A count and an offset for each rank.
struct UnevenBlocks {
  const int* counts = nullptr;
  const int* offsets = nullptr;
};

Call describe_all_reduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                         MPI_Comm comm);
Call describe_reduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, int root,
                     MPI_Comm comm);
Call describe_reduce_scatter(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm);
Call describe_broadcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm);
Call describe_all_gather(const void* send, void* receive, int count, MPI_Datatype type, MPI_Comm comm);
Call describe_all_to_all(const void* send, void* receive, int count, MPI_Datatype type, MPI_Comm comm);
Call describe_all_to_all_v(const void* send, UnevenBlocks sent, void* receive, UnevenBlocks received,
                           MPI_Datatype type, MPI_Comm comm);
Call describe_gather(const void* send, Elements sent, void* receive, Elements received, int root,
                     MPI_Comm comm);
Call describe_scatter(const void* send, Elements sent, void* receive, Elements received, int root,
                      MPI_Comm comm);
Call describe_send(const void* send, int count, MPI_Datatype type, int peer, MPI_Comm comm);
Call describe_receive(void* receive, int count, MPI_Datatype type, int peer, MPI_Comm comm);

}  // namespace faulty_mpi
