// Written by dtest reproduce.
// 1 call on 3 ranks; all_gather(float32, 0) hangs.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicxx gloo-empty-allgather-ring.cpp -lgloo && mpirun -np 3 ./a.out
//
// Library: Gloo 0.5.0
// Job: 3 ranks on 1 host
// Found by dtest 0.1.0 in allgather/exact/dtype=float32,count=0,ranks=3,algo=allgather_ring:
//   not finished after 3 s
// Version of mpi: Open MPI 4.1.4
#include <gloo/allgather.h>
#include <gloo/allgather_ring.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/math.h>
#include <gloo/reduce.h>
#include <gloo/reduce_scatter.h>
#include <gloo/rendezvous/context.h>
#include <gloo/scatter.h>
#include <gloo/transport/tcp/device.h>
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

// Gloo's ranks meet through MPI.
struct Store : gloo::rendezvous::Store {
  MPI_Comm members;
  std::vector<char> all;
  size_t each = 0;

  explicit Store(MPI_Comm comm) : members(comm) {}
  void set(const std::string& key, const std::vector<char>& own) override {
    each = own.size();
    std::vector<char> values(each * ranks);
    if (key.find("rank_") == 0) return;
    MPI_Allgather(own.data(), each, MPI_BYTE, values.data(), each, MPI_BYTE, members);
    all = values;
  }
  std::vector<char> get(const std::string& key) override {
    if (key.find("rank_") == 0) return {};
    return {all.begin() + std::stoi(key) * each, all.begin() + (std::stoi(key) + 1) * each};
  }
  void wait(const std::vector<std::string>&) override {}
};

// An object must outlive its last messages. They have arrived once every pair of ranks has exchanged one
// more.
static void run_class(const std::shared_ptr<gloo::Context>& comm, gloo::Algorithm&& algorithm) {
  algorithm.run();
  char sent[ranks] = {}, received[ranks];
  gloo::AlltoallOptions options{comm};
  options.setInput(sent, ranks);
  options.setOutput(received, ranks);
  gloo::alltoall(options);
}

// Call 1, all_gather(float32, 0). Each rank's input repeats its row.
static const float data1[3][1] = {
    {5},
    {12},
    {19},
};

static void run(MPI_Comm members) {
  expect_death(members);
  gloo::transport::tcp::attr where;
  if (getenv("GLOO_SOCKET_IFNAME")) where.iface = getenv("GLOO_SOCKET_IFNAME");
  auto device = gloo::transport::tcp::CreateDevice(where);
  auto comm = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
  Store store{members};
  comm->connectFullMesh(store, device);
  float* in1 = (float*)new_buffer(0 * sizeof(float), 0);
  float* out1 = (float*)new_buffer(0 * sizeof(float), 0);
  is_set_up = 1;
  alarm(20);

  run_class(comm, gloo::AllgatherRing<float>(comm, {(float*)in1}, (float*)out1, 0));

  MPI_Barrier(members);
}

int main(int argc, char** argv) {
  static const int job_ranks[ranks] = {0, 1, 2};  // Those that take part, in their order.
  int job_size;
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
