// Written by dtest reproduce.
// 1 call on 5 ranks; gather(float32, 1, root 2) goes wrong.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicxx ucc-gather-source.cpp -lucc && mpirun -np 5 ./a.out
//
// Library: UCC 1.8.0
// Job: 5 ranks on 1 host
// Found by dtest 0.1.0 in gather/watched memory/dtype=float32,count=1,ranks=5:
//   rank 1: gather(float32, 1, root 2): a write to the input, at offset 0 of a 4-byte buffer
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

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static void on_stray_access(int signal) {
  static const char text[] = "the library touched memory that is not its own to touch\n";
  _exit(write(2, text, sizeof text - 1) != 0 && signal != 0);
}

// It has inaccessible pages on each side, and touches those behind it if `at_end`.
static void* fenced_buffer(size_t bytes, int at_end) {
  const size_t page = sysconf(_SC_PAGESIZE), fence = 64 << 20, inside = (bytes + page - 1) / page * page;
  char* start = (char*)mmap(NULL, inside + 2 * fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + fence;
  mprotect(start, inside, PROT_READ | PROT_WRITE);
  signal(SIGSEGV, on_stray_access);
  return (char*)memset(start, 0xa5, inside) + (at_end ? inside - bytes : 0);
}

static void set_access(void* buffer, size_t bytes, int access) {
  const size_t before = (uintptr_t)buffer % sysconf(_SC_PAGESIZE);
  mprotect((char*)buffer - before, before + bytes, access);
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

// Call 1, gather(float32, 1, root 2). Each rank's input repeats its row.
static const float data1[5][1] = {
    {4}, {11}, {18}, {25}, {32},
};

static void run(MPI_Comm members) {
  ucc_team_h comm = make_team(members);
  float* in1 = (float*)fenced_buffer(1 * sizeof(float), 1);
  float* out1 = (float*)fenced_buffer(5 * sizeof(float), 1);
  is_set_up = 1;

  for (size_t i = 0; i < 1; ++i) in1[i] = data1[rank][0];
  set_access(in1, 1 * sizeof(float), PROT_READ);
  {
    ucc_coll_args_t args = {UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_GATHER};
    args.src.info = {in1, 1ul, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST};
    args.dst.info = {out1, ranks * 1ul, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST};
    args.root = 2;
    post(comm, args);
  }
  wait_for_all();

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
