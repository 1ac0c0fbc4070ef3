// Wraps MPI's calls that move data in the fault that FAULTY_MPI names.

#include <mpi.h>

#include "describe.hpp"
#include "protocol_faults.hpp"
#include "strike.hpp"

using namespace faulty_mpi;

extern "C" {

int MPI_Init(int* argc, char*** argv) {
  const int error = PMPI_Init(argc, argv);
  choose_fault();
  return error;
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const int error = PMPI_Init_thread(argc, argv, required, provided);
  choose_fault();
  return error;
}

int MPI_Allreduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return run(describe_all_reduce(send, receive, count, type, op, comm), send, nullptr,
             [&](const void* data) { return PMPI_Allreduce(data, receive, count, type, op, comm); });
}

int MPI_Iallreduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  return run(describe_all_reduce(send, receive, count, type, op, comm), send, request, [&](const void* data) {
    return PMPI_Iallreduce(data, receive, count, type, op, comm, request);
  });
}

int MPI_Reduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm) {
  return run(describe_reduce(send, receive, count, type, op, root, comm), send, nullptr,
             [&](const void* data) { return PMPI_Reduce(data, receive, count, type, op, root, comm); });
}

int MPI_Ireduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, int root,
                MPI_Comm comm, MPI_Request* request) {
  return run(
      describe_reduce(send, receive, count, type, op, root, comm), send, request,
      [&](const void* data) { return PMPI_Ireduce(data, receive, count, type, op, root, comm, request); });
}

int MPI_Reduce_scatter_block(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm) {
  return run(
      describe_reduce_scatter(send, receive, count, type, op, comm), send, nullptr,
      [&](const void* data) { return PMPI_Reduce_scatter_block(data, receive, count, type, op, comm); });
}

int MPI_Ireduce_scatter_block(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
                              MPI_Comm comm, MPI_Request* request) {
  return run(describe_reduce_scatter(send, receive, count, type, op, comm), send, request,
             [&](const void* data) {
               return PMPI_Ireduce_scatter_block(data, receive, count, type, op, comm, request);
             });
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return run(describe_broadcast(buffer, count, type, root, comm), buffer, nullptr,
             [&](const void* data) { return PMPI_Bcast(const_cast<void*>(data), count, type, root, comm); });
}

int MPI_Ibcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request* request) {
  return run(describe_broadcast(buffer, count, type, root, comm), buffer, request, [&](const void* data) {
    return PMPI_Ibcast(const_cast<void*>(data), count, type, root, comm, request);
  });
}

int MPI_Allgather(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                  MPI_Datatype type, MPI_Comm comm) {
  return run(describe_all_gather(send, receive, count, type, comm), send, nullptr, [&](const void* data) {
    return PMPI_Allgather(data, send_count, send_type, receive, count, type, comm);
  });
}

int MPI_Iallgather(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                   MPI_Datatype type, MPI_Comm comm, MPI_Request* request) {
  return run(describe_all_gather(send, receive, count, type, comm), send, request, [&](const void* data) {
    return PMPI_Iallgather(data, send_count, send_type, receive, count, type, comm, request);
  });
}

int MPI_Alltoall(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                 MPI_Datatype type, MPI_Comm comm) {
  return run(describe_all_to_all(send, receive, count, type, comm), send, nullptr, [&](const void* data) {
    return PMPI_Alltoall(data, send_count, send_type, receive, count, type, comm);
  });
}

int MPI_Ialltoall(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                  MPI_Datatype type, MPI_Comm comm, MPI_Request* request) {
  return run(describe_all_to_all(send, receive, count, type, comm), send, request, [&](const void* data) {
    return PMPI_Ialltoall(data, send_count, send_type, receive, count, type, comm, request);
  });
}

int MPI_Alltoallv(const void* send, const int* send_counts, const int* send_offsets, MPI_Datatype send_type,
                  void* receive, const int* counts, const int* offsets, MPI_Datatype type, MPI_Comm comm) {
  return run(describe_all_to_all_v(send, {send_counts, send_offsets}, receive, {counts, offsets}, type, comm),
             send, nullptr, [&](const void* data) {
               return PMPI_Alltoallv(data, send_counts, send_offsets, send_type, receive, counts, offsets,
                                     type, comm);
             });
}

int MPI_Ialltoallv(const void* send, const int* send_counts, const int* send_offsets, MPI_Datatype send_type,
                   void* receive, const int* counts, const int* offsets, MPI_Datatype type, MPI_Comm comm,
                   MPI_Request* request) {
  return run(describe_all_to_all_v(send, {send_counts, send_offsets}, receive, {counts, offsets}, type, comm),
             send, request, [&](const void* data) {
               return PMPI_Ialltoallv(data, send_counts, send_offsets, send_type, receive, counts, offsets,
                                      type, comm, request);
             });
}

int MPI_Gather(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
               MPI_Datatype type, int root, MPI_Comm comm) {
  return run(describe_gather(send, {send_count, send_type}, receive, {count, type}, root, comm), send,
             nullptr, [&](const void* data) {
               return PMPI_Gather(data, send_count, send_type, receive, count, type, root, comm);
             });
}

int MPI_Igather(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                MPI_Datatype type, int root, MPI_Comm comm, MPI_Request* request) {
  return run(describe_gather(send, {send_count, send_type}, receive, {count, type}, root, comm), send,
             request, [&](const void* data) {
               return PMPI_Igather(data, send_count, send_type, receive, count, type, root, comm, request);
             });
}

int MPI_Scatter(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                MPI_Datatype type, int root, MPI_Comm comm) {
  return run(describe_scatter(send, {send_count, send_type}, receive, {count, type}, root, comm), send,
             nullptr, [&](const void* data) {
               return PMPI_Scatter(data, send_count, send_type, receive, count, type, root, comm);
             });
}

int MPI_Iscatter(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
                 MPI_Datatype type, int root, MPI_Comm comm, MPI_Request* request) {
  return run(describe_scatter(send, {send_count, send_type}, receive, {count, type}, root, comm), send,
             request, [&](const void* data) {
               return PMPI_Iscatter(data, send_count, send_type, receive, count, type, root, comm, request);
             });
}

int MPI_Send(const void* send, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  release_held_message();
  return run(describe_send(send, count, type, peer, comm), send, nullptr,
             [&](const void* data) { return PMPI_Send(data, count, type, peer, tag, comm); });
}

int MPI_Isend(const void* send, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  const Call call = describe_send(send, count, type, peer, comm);
  if (hold_message(call, tag, request)) return MPI_SUCCESS;
  const int error = run(call, send, request, [&](const void* data) {
    return PMPI_Isend(data, count, type, peer, tag, comm, request);
  });
  release_held_message();
  return error;
}

int MPI_Recv(void* receive, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
             MPI_Status* status) {
  release_held_message();
  return run(describe_receive(receive, count, type, peer, comm), nullptr, nullptr,
             [&](const void*) { return PMPI_Recv(receive, count, type, peer, tag, comm, status); });
}

int MPI_Irecv(void* receive, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return run(describe_receive(receive, count, type, peer, comm), nullptr, request,
             [&](const void*) { return PMPI_Irecv(receive, count, type, peer, tag, comm, request); });
}

int MPI_Iprobe(int peer, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  release_held_message();
  return PMPI_Iprobe(peer, tag, comm, flag, status);
}

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  return watch(request, 1, [&] { return PMPI_Test(request, flag, status); });
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return watch(request, 1, [&] { return PMPI_Wait(request, status); });
}

int MPI_Testall(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  return watch(requests, count, [&] { return PMPI_Testall(count, requests, flag, statuses); });
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  return watch(requests, count, [&] { return PMPI_Waitall(count, requests, statuses); });
}

}  // extern "C"
