// Written by dtest reproduce.
// 1 call on 4 ranks; gather(int32, 1, root 2) goes wrong.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicc open-mpi-han-gather-in-place.c && mpirun -np 4 ./a.out  # with the ranks on hosts as below
//
// Library: Open MPI 4.1.4
// Job: 4 ranks on 2 hosts
// Found by dtest 0.1.0 in gather/exact/dtype=int32,count=13,root=2,ranks=4,layout=inplace,algo=han_simple:
//   unexplained wrong values in elements 26..38, in the data from rank 2, seen on rank 2
// Rank 0: node2
// Rank 1: node2
// Rank 2: node3
// Rank 3: node3
// Version of mpi: Open MPI 4.1.4
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ranks = 4 };
static int job_rank, rank = -1, wrong;
static volatile int is_set_up;

static void report(int line, size_t i, long double got, long double expected) {
  if (wrong++ < 3)
    printf("rank %d, line %d: [%zu] is %.20Lg, not %.20Lg\n", job_rank, line, i, got, expected);
}

#define EXPECT(got, expected) \
  if ((got) != (expected)) report(__LINE__, i, got, expected)

// It starts `offset` bytes after a multiple of 256. It and 256 bytes on each side hold 0xa5.
static void* new_buffer(size_t bytes, size_t offset) {
  const size_t all = (bytes / 256 + 4) * 256;
  return (char*)memset(aligned_alloc(256, all), 0xa5, all) + 256 + offset;
}

// Call 1, gather(int32, 1, root 2). Each rank's input repeats its row.
static const int32_t data1[4][1] = {
    {4},
    {11},
    {18},
    {25},
};

static void run(MPI_Comm members) {
  MPI_Comm comm;
  MPI_Comm_dup(members, &comm);
  int32_t* out1 = (int32_t*)new_buffer(4 * sizeof(int32_t), 0);
  int32_t* in1 = out1 + rank * 1ul;
  is_set_up = 1;

  for (size_t i = 0; i < 1; ++i) in1[i] = data1[rank][0];
  MPI_Gather(rank == 2 ? MPI_IN_PLACE : in1, 1, MPI_INT32_T, out1, 1, MPI_INT32_T, 2, comm);
  for (size_t i = 0; i < (rank == 2 ? 4u : 0); ++i) EXPECT(out1[i], data1[i][0]);

  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {0, 1, 2, 3};  // Those that take part, in their order.
  int job_size;
  setenv("OMPI_MCA_coll_han_priority", "70", 1);
  setenv("OMPI_MCA_coll_han_use_simple_gather", "1", 1);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &job_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job_size);
  if (job_size < 4) {
    fprintf(stderr, "this needs 4 ranks\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  for (int i = 0; i < ranks; ++i)
    if (job_ranks[i] == job_rank) rank = i;
  MPI_Comm members;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 0 ? MPI_UNDEFINED : 0, rank, &members);
  if (rank >= 0) run(members);
  MPI_Finalize();
  return wrong > 0;
}
