// Written by dtest reproduce.
// 1 call on 4 ranks; reduce_scatter_v(float32, sum, 65536) crashes.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicc mpich-reduce-scatter-in-place.c && mpirun -np 4 ./a.out
//
// Library: MPICH 4.0.2
// Job: 4 ranks on 1 host
// Found by dtest 0.1.0 in reducescatter/uneven/dtype=float32,op=sum,count=65536,ranks=4,layout=inplace:
//   rank 1: called exit(1) in mid-run
// Version of mpi: MPICH 4.0.2
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ranks = 4 };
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

// Call 1, reduce_scatter_v(float32, sum, 65536). Each rank's input repeats its row.
static const float data1[4][7] = {
    {3, 4, 5, 6, 7, 8, 9},
    {5, 7, 9, 11, 13, 15, 17},
    {7, 10, 13, 16, 19, 22, 25},
    {9, 13, 17, 21, 25, 29, 33},
};
static const float result1[7] = {24, 34, 44, 54, 64, 74, 84};
static const int call1_counts[4] = {32768, 52192, 18595, 27517};
static const int call1_starts[4] = {0, 32768, 84960, 103555};

static void run(MPI_Comm members) {
  expect_death(members);
  MPI_Comm comm;
  MPI_Comm_dup(members, &comm);
  float* in1 = (float*)new_buffer(262144 * sizeof(float), 0);
  float* out1 = in1 + call1_starts[rank];
  is_set_up = 1;
  alarm(20);

  for (size_t i = 0; i < 262144; ++i) in1[i] = data1[rank][i % 7];
  MPI_Reduce_scatter(MPI_IN_PLACE, in1, call1_counts, MPI_FLOAT, MPI_SUM, comm);
  memmove(out1, in1, call1_counts[rank] * sizeof *out1);

  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {0, 1, 2, 3};  // Those that take part, in their order.
  int job_size;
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
