// Written by dtest reproduce.
// 1 call on 3 ranks; all_reduce(int32, sum, 32768) crashes.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicc open-mpi-han-allreduce-in-place.c && mpirun -np 4 ./a.out  # with the ranks on hosts as below
//
// Library: Open MPI 4.1.4
// Job: 4 ranks on 2 hosts
// Found by dtest 0.1.0 in allreduce/exact/dtype=int32,op=sum,count=65536,ranks=4,layout=inplace,algo=han:
//   ranks 1,3: crashed with SIGSEGV (Segmentation fault)
// Rank 0: node2
// Rank 1: node2
// Rank 2: node3
// Version of mpi: Open MPI 4.1.4
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ranks = 3 };
static int job_rank, rank = -1, wrong;
static volatile int is_set_up;

// It starts `offset` bytes after a multiple of 256. It and 256 bytes on each side hold 0xa5.
static void* new_buffer(size_t bytes, size_t offset) {
  const size_t all = (bytes / 256 + 4) * 256;
  return (char*)memset(aligned_alloc(256, all), 0xa5, all) + 256 + offset;
}

#include <signal.h>
#include <unistd.h>

static void on_death(int signal) {
  const char* text = !is_set_up          ? "the set-up fails\n"
                     : signal == SIGALRM ? "the call hangs\n"
                                         : "the call crashes\n";
  _exit((write(2, text, strlen(text)) != 0) + !is_set_up);
}

static void on_error(MPI_Comm* comm, int* code, ...) {
  char text[MPI_MAX_ERROR_STRING];
  int length;
  (void)comm;
  MPI_Error_string(*code, text, &length);
  fprintf(stderr, "the %s fails: %s\n", is_set_up ? "call" : "set-up", text);
  _exit(1 + !is_set_up);
}

// A crash, an error or 20 seconds without an end give the exit code 1, or 2 in the set-up.
static void expect_death(MPI_Comm members) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(members, handler);
  for (int i = 0; i < 5; ++i) signal(signals[i], on_death);
  alarm(20);
}

// Call 1, all_reduce(int32, sum, 32768). Each rank's input repeats its row.
static const int32_t data1[3][7] = {
    {6, 7, 8, 9, 10, 11, 12},
    {11, 13, 15, 17, 19, 21, 23},
    {16, 19, 22, 25, 28, 31, 34},
};
static const int32_t result1[7] = {33, 39, 45, 51, 57, 63, 69};

static void run(MPI_Comm members) {
  expect_death(members);
  MPI_Comm comm;
  MPI_Comm_dup(members, &comm);
  int32_t* in1 = (int32_t*)new_buffer(32768 * sizeof(int32_t), 0);
  int32_t* out1 = in1;
  is_set_up = 1;
  alarm(20);

  for (size_t i = 0; i < 32768; ++i) in1[i] = data1[rank][i % 7];
  MPI_Allreduce(MPI_IN_PLACE, in1, 32768, MPI_INT32_T, MPI_SUM, comm);

  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {0, 1, 2};  // Those that take part, in their order.
  int job_size;
  setenv("OMPI_MCA_coll_han_priority", "70", 1);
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
