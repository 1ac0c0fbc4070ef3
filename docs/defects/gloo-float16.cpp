// Written by dtest reproduce.
// 1 call on 2 ranks; all_reduce(float16, sum, 1) goes wrong.
// It exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.
//
//   mpicxx gloo-float16.cpp -lgloo && mpirun -np 2 ./a.out
//
// Library: Gloo 0.5.0
// Job: 2 ranks on 1 host
// Found by dtest 0.1.0 in allreduce/exact/dtype=float16,op=sum,count=1048576,ranks=2:
//   unexplained wrong values in elements 230105..943031, seen on both ranks
// Version of mpi: Open MPI 4.1.4
#include <gloo/allgather.h>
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

enum { ranks = 2 };
static int job_rank, rank = -1, wrong;
static volatile int is_set_up;

static void report(int line, size_t i, long double got, long double expected) {
  if (wrong++ < 3)
    printf("rank %d, line %d: [%zu] is %.20Lg, not %.20Lg\n", job_rank, line, i, got, expected);
}

#define EXPECT(got, expected) \
  if ((got) != (expected)) report(__LINE__, i, got, expected)

// A float's bits, with one NaN for all and one zero for both.
static uint64_t as_number(uint64_t bits, uint64_t nan, uint64_t largest) {
  return (bits & nan) > largest ? nan : (bits & nan) == 0 ? 0 : bits;
}

// It starts `offset` bytes after a multiple of 256. It and 256 bytes on each side hold 0xa5.
static void* new_buffer(size_t bytes, size_t offset) {
  const size_t all = (bytes / 256 + 4) * 256;
  return (char*)memset(aligned_alloc(256, all), 0xa5, all) + 256 + offset;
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

// Call 1, all_reduce(float16, sum, 1), as bits. Each rank's input repeats its row.
static const uint16_t data1[2][1] = {
    {0x789c},
    {0xeeb8},
};
static const uint16_t result1[1] = {0x778a};

static void run(MPI_Comm members) {
  gloo::transport::tcp::attr where;
  if (getenv("GLOO_SOCKET_IFNAME")) where.iface = getenv("GLOO_SOCKET_IFNAME");
  auto device = gloo::transport::tcp::CreateDevice(where);
  auto comm = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
  Store store{members};
  comm->connectFullMesh(store, device);
  uint16_t* in1 = (uint16_t*)new_buffer(1 * sizeof(uint16_t), 0);
  uint16_t* out1 = (uint16_t*)new_buffer(1 * sizeof(uint16_t), 0);
  is_set_up = 1;

  for (size_t i = 0; i < 1; ++i) in1[i] = data1[rank][0];
  {
    gloo::AllreduceOptions options{comm};
    options.setInput(in1, 1ul);
    options.setOutput(out1, 1ul);
    options.setReduceFunction(
        [](void* c, const void* a, const void* b, size_t n) { gloo::sum<gloo::float16>(c, a, b, n); });
    gloo::allreduce(options);
  }
  for (size_t i = 0; i < 1; ++i) EXPECT(as_number(out1[i], 0x7fff, 0x7c00), result1[0]);

  MPI_Barrier(members);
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
