#include <algorithm>

#include <dtest/dtest.hpp>

using namespace dtest;

// Buffers of more than 2^31 bytes, and of more than 2^31 elements, where a 32-bit offset would overflow.
namespace {

/// `count` is that of the whole buffer. Two ranks are the fewest that communicate; --ranks asks for more.
Sweep<Dtype, std::size_t, int> large_sizes(const Scope& scope) {
  constexpr std::size_t limit = std::size_t{1} << 31;
  return (dtypes(Dtype::float32) * counts(limit / 4 + 1021) + dtypes(Dtype::uint8) * counts(limit + 1021)) *
         group_sizes(std::min(scope.ranks, 2));
}

void run(World& world, Collective collective, const std::tuple<Dtype, std::size_t, int>& point) {
  const auto [dtype, count, n] = point;
  const bool whole = collective == Collective::all_reduce || collective == Collective::broadcast ||
                     collective == Collective::reduce || collective == Collective::send_recv;
  const auto blocks = static_cast<std::size_t>(whole ? 1 : n);
  // Two buffers, and on the host a third for the library's own use.
  world.platform().empty_cache();
  world.require_memory((world.platform().name() == "host" ? 3 : 2) * count * size_of(dtype));
  {
    Trial trial{world, Call{collective, dtype, Op::sum, (count + blocks - 1) / blocks, n - 1}};
    trial.run();
    trial.verify();
  }
  world.platform().empty_cache();
}

}  // namespace

DTEST_SWEEP("allreduce", large_sizes(scope), opt_in{}) { run(world, Collective::all_reduce, point); }
DTEST_SWEEP("broadcast", large_sizes(scope), opt_in{}) { run(world, Collective::broadcast, point); }
DTEST_SWEEP("reduce", large_sizes(scope), opt_in{}) { run(world, Collective::reduce, point); }
DTEST_SWEEP("allgather", large_sizes(scope), opt_in{}) { run(world, Collective::all_gather, point); }
DTEST_SWEEP("reducescatter", large_sizes(scope), opt_in{}) { run(world, Collective::reduce_scatter, point); }
DTEST_SWEEP("alltoall", large_sizes(scope), opt_in{}) { run(world, Collective::all_to_all, point); }
DTEST_SWEEP("gather", large_sizes(scope), opt_in{}) { run(world, Collective::gather, point); }
DTEST_SWEEP("scatter", large_sizes(scope), opt_in{}) { run(world, Collective::scatter, point); }
DTEST_SWEEP("sendrecv", large_sizes(scope), opt_in{}) { run(world, Collective::send_recv, point); }
