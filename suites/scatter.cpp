#include <numeric>

#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryScatter : BuiltIn {
  static void scatter(World& world, View input, View output, int root) { world.scatter(input, output, root); }
};

}  // namespace

DTEST_SWEEP("gives each rank its block of the root's", all_roots, no_blame{},
            only_calls{Collective::scatter}) {
  const auto [root] = point;
  std::vector<int> values(static_cast<std::size_t>(world.size()));
  std::iota(values.begin(), values.end(), 100 * world.rank());
  auto own = world.upload(std::vector{-1});
  world.scatter(world.upload(values), own, root);
  CHECK(world.download(own).front() == 100 * root + world.rank());
}

DTEST_CONFORMANCE("scatter", LibraryScatter);
TESTS_OF_REAL_JOBS("", Collective::scatter);
