#include <numeric>

#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryGather : BuiltIn {
  static void gather(World& world, View input, View output, int root) { world.gather(input, output, root); }
};

}  // namespace

DTEST_SWEEP("lists the ranks on the root alone", all_roots, no_blame{}, only_calls{Collective::gather}) {
  const auto [root] = point;
  std::vector<int> ranks(static_cast<std::size_t>(world.size()), -1);
  auto all = world.upload(ranks);
  world.gather(world.upload(std::vector{world.rank()}), all, root);
  if (world.rank() == root) std::iota(ranks.begin(), ranks.end(), 0);
  CHECK(world.download(all) == ranks);
}

DTEST_CONFORMANCE("gather", LibraryGather);
TESTS_OF_REAL_JOBS("", Collective::gather);
