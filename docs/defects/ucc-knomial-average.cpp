// Written by dtest reproduce.
// 1 call on 5 ranks; reduce(float32, avg, 1, root 0) goes wrong.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicxx ucc-knomial-average.cpp -lucc && mpirun -np 5 ./a.out
//
// Library: UCC 1.8.0
// Job: 5 ranks on 1 host
// Found by dtest 0.1.0 in reduce/exact/dtype=float32,op=avg,count=1021,root=0,ranks=5:
//   an overflow in elements 141..196 (the right result is finite in any order of the operations), seen on
//   rank 0
// Version of mpi: Open MPI 4.1.4
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucc/api/ucc.h>
#include <unistd.h>
#include <vector>

enum { ranks = 5 };
static int job_rank, rank = -1, wrong;
static volatile int is_set_up;

static void report(int line, size_t i, long double got, long double expected) {
  if (wrong++ < 3)
    printf("rank %d, line %d: [%zu] is %.20Lg, not %.20Lg\n", job_rank, line, i, got, expected);
}

#define EXPECT_NEAR(got, expected, bound) \
  if (!((got) - (expected) <= (bound) && (expected) - (got) <= (bound))) report(__LINE__, i, got, expected)

// It starts `offset` bytes after a multiple of 256. It and 256 bytes on each side hold 0xa5.
static void* new_buffer(size_t bytes, size_t offset) {
  const size_t all = (bytes / 256 + 4) * 256;
  return (char*)memset(aligned_alloc(256, all), 0xa5, all) + 256 + offset;
}

#define CHECK(call) \
  if ((call) < 0) fprintf(stderr, "%s fails\n", #call), _exit(1 + !is_set_up)

static ucc_context_h context;
static std::vector<ucc_coll_req_h> requests;

// UCC's ranks meet through MPI.
static ucc_team_h make_team(MPI_Comm members) {
  static MPI_Comm comm = members;
  ucc_oob_coll_t oob = {[](void* own, void* all, size_t bytes, void*, void** request) {
                          *request = new MPI_Request;
                          MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm,
                                         (MPI_Request*)*request);
                          return UCC_OK;
                        },
                        [](void* request) {
                          int done;
                          MPI_Test((MPI_Request*)request, &done, MPI_STATUS_IGNORE);
                          return done ? UCC_OK : UCC_INPROGRESS;
                        },
                        [](void*) { return UCC_OK; },
                        nullptr,
                        ranks,
                        (uint32_t)rank};
  ucc_lib_config_h lib_config;
  ucc_lib_params_t lib_params = {UCC_LIB_PARAM_FIELD_THREAD_MODE, UCC_THREAD_SINGLE};
  ucc_lib_h lib;
  CHECK(ucc_lib_config_read(nullptr, nullptr, &lib_config));
  CHECK(ucc_init(&lib_params, lib_config, &lib));
  ucc_context_config_h config;
  ucc_context_params_t context_params = {UCC_CONTEXT_PARAM_FIELD_OOB};
  context_params.oob = oob;
  CHECK(ucc_context_config_read(lib, nullptr, &config));
  CHECK(ucc_context_create(lib, &context_params, config, &context));
  ucc_team_params_t params = {UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                              UCC_TEAM_PARAM_FIELD_OOB};
  params.ep = rank;
  params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
  params.oob = oob;
  ucc_team_h team;
  CHECK(ucc_team_create_post(&context, 1, &params, &team));
  while (ucc_team_create_test(team) == UCC_INPROGRESS) ucc_context_progress(context);
  CHECK(ucc_team_create_test(team));
  return team;
}

static void post(ucc_team_h team, ucc_coll_args_t args) {
  requests.emplace_back();
  CHECK(ucc_collective_init(&args, &requests.back(), team));
  CHECK(ucc_collective_post(requests.back()));
}

static void wait_for_all() {
  for (ucc_coll_req_h request : requests) {
    while (ucc_collective_test(request) > 0) ucc_context_progress(context), sched_yield();
    CHECK(ucc_collective_test(request));
    CHECK(ucc_collective_finalize(request));
  }
  requests.clear();
}

// Call 1, reduce(float32, avg, 1, root 0). Each rank's input repeats its row.
static const float data1[5][1] = {
    {-3.0978135e+36f}, {-1.577363e+36f}, {-3.9746018e+36f}, {7.851909e+36f}, {-2.502431e+38f},
};
static const double result1[1] = {-5.020819263948773e+37};
static const double bound1[1] = {3.0768099280477362e+31};

static void run(MPI_Comm members) {
  ucc_team_h comm = make_team(members);
  float* in1 = (float*)new_buffer(1 * sizeof(float), 0);
  float* out1 = (float*)new_buffer(1 * sizeof(float), 0);
  is_set_up = 1;

  for (size_t i = 0; i < 1; ++i) in1[i] = data1[rank][0];
  {
    ucc_coll_args_t args = {UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_REDUCE};
    args.src.info = {in1, 1ul, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST};
    args.dst.info = {out1, 1ul, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST};
    args.op = UCC_OP_AVG;
    args.root = 0;
    post(comm, args);
  }
  wait_for_all();
  for (size_t i = 0; i < (rank == 0 ? 1u : 0); ++i) EXPECT_NEAR(out1[i], result1[0], bound1[0]);

  MPI_Barrier(members);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {0, 1, 2, 3, 4};  // Those that take part, in their order.
  int job_size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &job_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job_size);
  if (job_size < 5) {
    fprintf(stderr, "this needs 5 ranks\n");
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
