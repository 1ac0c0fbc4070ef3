#include <numeric>

#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryReduceScatter : BuiltIn {
  static void reduce_scatter(World& world, View input, View output, Op op) {
    world.reduce_scatter(input, output, op);
  }
};

}  // namespace

DTEST_CASE("gives each rank the sum of its own block", no_blame{}) {
  std::vector<long> values(static_cast<std::size_t>(world.size()));
  std::iota(values.begin(), values.end(), 1);
  auto own = world.upload(std::vector{-1L});
  world.reduce_scatter(world.upload(values), own, Op::sum);
  CHECK(world.download(own).front() == (world.rank() + 1L) * world.size());
}

DTEST_CONFORMANCE("reducescatter", LibraryReduceScatter);
TESTS_OF_REAL_JOBS("", Collective::reduce_scatter);
