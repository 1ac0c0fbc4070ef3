#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryReduce : BuiltIn {
  static void reduce(World& world, View input, View output, Op op, int root) {
    world.reduce(input, output, op, root);
  }
};

}  // namespace

DTEST_SWEEP("gives only the root the sum", all_roots, no_blame{}, only_calls{Collective::reduce}) {
  const auto [root] = point;
  auto data = world.upload(std::vector{world.rank() + 1});
  world.reduce(data, data, Op::sum, root);
  const auto n = static_cast<long>(world.size());
  CHECK(world.download(data).front() == (world.rank() == root ? n * (n + 1) / 2 : world.rank() + 1));
}

DTEST_CONFORMANCE("reduce", LibraryReduce);
TESTS_OF_REAL_JOBS("", Collective::reduce);
