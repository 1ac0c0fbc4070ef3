#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryAllReduce : BuiltIn {
  static void all_reduce(World& world, View input, View output, Op op) {
    world.all_reduce(input, output, op);
  }
};

}  // namespace

// Needs no oracle, so it holds even if the oracle's kernels do not. Each suite starts with such a test.
DTEST_CASE("adds every rank's value", no_blame{}, only_calls{Collective::all_reduce}) {
  auto data = world.upload(std::vector{world.rank() + 1});
  world.all_reduce(data, Op::sum);
  const auto n = static_cast<long>(world.size());
  CHECK(world.download(data).front() == n * (n + 1) / 2);
}

DTEST_CONFORMANCE("allreduce", LibraryAllReduce);
TESTS_OF_REAL_JOBS("", Collective::all_reduce);
