// Written by dtest reproduce.
// 1 call on 2 ranks; all_reduce(uint64, max, 1) goes wrong.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicc open-mpi-unsigned-long.c && mpirun -np 2 ./a.out
//
// Library: Open MPI 4.1.4
// Job: 2 ranks on 1 host
// Found by dtest 0.1.0 in allreduce/exact/dtype=uint64,op=max,count=61,ranks=2,mode=blocking-ctypes:
//   unexplained wrong values in elements 3..58, seen on both ranks
// Version of mpi: Open MPI 4.1.4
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

// Call 1, all_reduce(uint64, max, 1). Each rank's input repeats its row.
static const uint64_t data1[2][1] = {
    {0xc3c025c29ec0c96a},
    {5615939566388173052},
};
static const uint64_t result1[1] = {0xc3c025c29ec0c96a};

static void run(MPI_Comm members) {
  MPI_Comm comm;
  MPI_Comm_dup(members, &comm);
  uint64_t* in1 = (uint64_t*)new_buffer(1 * sizeof(uint64_t), 0);
  uint64_t* out1 = (uint64_t*)new_buffer(1 * sizeof(uint64_t), 0);
  is_set_up = 1;

  for (size_t i = 0; i < 1; ++i) in1[i] = data1[rank][0];
  MPI_Allreduce(in1, out1, 1, MPI_UNSIGNED_LONG, MPI_MAX, comm);
  for (size_t i = 0; i < 1; ++i) EXPECT(out1[i], result1[0]);

  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {0, 1};  // Those that take part, in their order.
  int job_size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &job_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job_size);
  if (job_size < 2) {
    fprintf(stderr, "this needs 2 ranks\n");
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
