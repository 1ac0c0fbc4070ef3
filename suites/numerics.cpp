#include <algorithm>
#include <cstring>
#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

/// Libraries differ on whether float8 saturates.
Sweep<Dtype> overflowing(const Scope& scope) {
  std::vector<Dtype> types = scope.dtypes;
  std::erase_if(types,
                [](Dtype dtype) { return dtype == Dtype::float8_e4m3 || dtype == Dtype::float8_e5m2; });
  return dtypes(types);
}

auto floats() { return dtypes(Dtype::bfloat16, Dtype::float32); }

/// Small sums in every mode, and from the standard level on large ones, which take other paths.
Sweep<std::size_t, Mode> repeated_sums(const Scope& scope) {
  auto small = counts(1021, 16'385) * all_modes;
  if (scope.level == Level::smoke) return small;
  const auto large = scope.on_gpus ? counts(4'194'305, 33'554'433) : counts(1'048'577);
  return small + large * modes({Mode{0}});
}

Sweep<std::size_t> whole_sums(const Scope& scope) {
  if (scope.level == Level::smoke) return counts(131'073);
  return scope.on_gpus ? counts(131'073, 2'097'153, 33'554'433) : counts(131'073, 2'097'153);
}

void run_every_reduction(World& world, Dtype dtype, Op op, std::size_t count, Pattern pattern) {
  for (const Call& call :
       std::initializer_list<Call>{AllReduce{dtype, op, count}, Reduce{dtype, op, count, world.size() - 1},
                                   ReduceScatter{dtype, op, count}}) {
    Trial trial{world, call, pattern};
    trial.run();
    trial.verify();
  }
}

/// How many of the elements that both have differ, on the rank where most do.
int differences(const World& world, const std::vector<std::byte>& one, const std::vector<std::byte>& other,
                Dtype dtype) {
  const std::size_t size = size_of(dtype);
  int differing = 0;
  const bool all_equal =
      !one.empty() && one.size() == other.size() && std::memcmp(one.data(), other.data(), one.size()) == 0;
  for (std::size_t at = 0; !all_equal && at < std::min(one.size(), other.size()); at += size)
    differing += std::memcmp(&one[at], &other[at], size) == 0 ? 0 : 1;
  PMPI_Allreduce(MPI_IN_PLACE, &differing, 1, MPI_INT, MPI_MAX, world.mpi());
  return differing;
}

}  // namespace

// Integers wrap, and floats become infinite. Vector code takes over from some count on.
DTEST_SWEEP("overflow",
            overflowing(scope) * ops(Op::sum, Op::prod) * counts(1, 8, 16, 1021) *
                spread(edge_group_sizes * all_modes),
            min_ranks(2)) {
  const auto [dtype, op, count, n, mode] = point;
  run_every_reduction(world, dtype, op, count, Pattern::overflow);
}

// The ends of each type's range, subnormals, infinities and NaN.
DTEST_SWEEP("extreme values",
            dtypes(scope.dtypes) * all_ops * counts(3001) * spread(edge_group_sizes * all_modes)) {
  const auto [dtype, op, count, n, mode] = point;
  run_every_reduction(world, dtype, op, count, Pattern::special);
}

// No library promises the next two, so a difference is a note. A wrong sum still fails.

DTEST_SWEEP("the same bits from run to run", floats() * repeated_sums(scope)) {
  const auto [dtype, count, mode] = point;
  world.require_memory(2 * count * size_of(dtype));
  Trial trial{world, AllReduce{dtype, Op::sum, count}, Pattern::random};
  trial.run();
  trial.verify();
  const auto first = world.download_bytes(trial.output());
  int differing = 0;
  for (int again = 0; again < 4; ++again) {
    // The order of arrival is what an order of adding might follow.
    world.queue([&] {
      if (world.rank() == again % world.size()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      trial.run();
    });
    trial.verify();
    differing = std::max(differing, differences(world, first, world.download_bytes(trial.output()), dtype));
  }
  if (differing > 0)
    MESSAGE("not deterministic: ", differing, " of ", count, " elements change from run to run");
}

DTEST_SWEEP("the same bits at two message sizes", dtypes(Dtype::float32) * whole_sums(scope)) {
  const auto [dtype, count] = point;
  world.require_memory(2 * count * size_of(dtype));
  const std::size_t part = std::min<std::size_t>(count / 2, 1021);
  Trial trial{world, AllReduce{dtype, Op::sum, count}, Pattern::random};
  trial.run();
  trial.verify();
  const auto whole = world.download_bytes(trial.output());
  world.all_reduce(trial.input().part(0, part), trial.output().part(0, part), Op::sum);
  trial.verify();
  const int differing = differences(world, whole, world.download_bytes(trial.output()), dtype);
  if (differing > 0)
    MESSAGE("not deterministic across sizes: ", differing, " of ", part,
            " sums change when they are part of ", count);
}
