// Written by dtest reproduce.
// 1 call on 2 ranks; all_gather_v(float32, 3) goes wrong.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicc mpich-tsp-brucks.c && mpirun -np 3 ./a.out
//
// Library: MPICH 5.0.2
// Job: 3 ranks on 1 host
// Found by dtest 0.1.0 in allgather/uneven/dtype=float32,count=3,ranks=3,mode=nonblocking,algo=tsp_brucks:
//   a block from the wrong rank or offset in elements 0..4 ([0] holds element 0 of rank 0, not element 0 of
//   rank 2), seen on rank 0
// Version of mpi: MPICH 5.0.2
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ranks = 2 };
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

static MPI_Request requests[2];
static int pending;

static void wait_for_all(void) {
  MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE);
  pending = 0;
}

// Call 1, all_gather_v(float32, 3). Each rank's input repeats its row.
static const float data1[2][3] = {
    {4, 5, 6},
    {11, 12, 13},
};
static const int call1_counts[2] = {1, 2};
static const int call1_starts[2] = {2, 0};

static void run(MPI_Comm members) {
  MPI_Comm comm;
  MPI_Comm_dup(members, &comm);
  float* in1 = (float*)new_buffer(3 * sizeof(float), 0);
  float* out1 = (float*)new_buffer(6 * sizeof(float), 0);
  is_set_up = 1;

  for (size_t i = 0; i < 3; ++i) in1[i] = data1[rank][i % 3];
  MPI_Iallgatherv(in1, call1_counts[rank], MPI_FLOAT, out1, call1_counts, call1_starts, MPI_FLOAT, comm,
                  &requests[pending++]);
  wait_for_all();
  for (int from = 0; from < ranks; ++from)
    for (size_t i = 0; i < (size_t)call1_counts[from]; ++i)
      EXPECT(out1[call1_starts[from] + i], data1[from][i % 3]);

  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {1, 2};  // Those that take part, in their order.
  int job_size;
  setenv("MPIR_CVAR_IALLGATHERV_DEVICE_COLLECTIVE", "0", 1);
  setenv("MPIR_CVAR_IALLGATHERV_INTRA_ALGORITHM", "tsp_brucks", 1);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &job_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job_size);
  if (job_size < 3) {
    fprintf(stderr, "this needs 3 ranks\n");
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
