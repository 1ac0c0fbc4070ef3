#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;

// Needs no clocks: a rank that is let out tells the late one, which listens before it enters.
DTEST_SWEEP("holds everyone until the last rank enters", all_roots* edge_group_sizes* spread(all_modes),
            min_ranks(2), no_blame{}) {
  const auto [late, n, mode] = point;
  // A library may connect in its first call, which would hold the ranks by itself.
  world.library_barrier();
  world.barrier();
  int let_out_early = 0;
  for (int turn = 0; world.rank() == late && turn < 20 && let_out_early == 0; ++turn) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    MPI_Iprobe(MPI_ANY_SOURCE, 0, world.mpi(), &let_out_early, MPI_STATUS_IGNORE);
  }
  world.library_barrier();
  if (world.rank() != late) MPI_Send(nullptr, 0, MPI_BYTE, late, 0, world.mpi());
  // Across hosts, MPICH 5.0.2 can hang in a receive from MPI_ANY_SOURCE, and the barrier would get the blame.
  for (int other = 1; world.rank() == late && other < n; ++other)
    MPI_Recv(nullptr, 0, MPI_BYTE, (late + other) % n, 0, world.mpi(), MPI_STATUS_IGNORE);

  CHECK_FALSE(let_out_early);
}

DTEST_SWEEP("leaves the calls around it alone", edge_group_sizes* all_modes) {
  Trial before{world, AllReduce{Dtype::float32, Op::sum, 1021}};
  Trial after{world, AllReduce{Dtype::float32, Op::sum, 1021}};
  world.queue([&] {
    before.run();
    for (int i = 0; i < 20; ++i) world.library_barrier();
    after.run();
  });
  before.verify();
  after.verify();
}
