#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryBroadcast : BuiltIn {
  static void broadcast(World& world, View input, View output, int root) {
    world.broadcast(input, output, root);
  }
};

}  // namespace

DTEST_SWEEP("gives every rank the root's value", all_roots, no_blame{}, only_calls{Collective::broadcast}) {
  const auto [root] = point;
  auto data = world.upload(std::vector{world.rank() + 1});
  world.broadcast(data, root);
  CHECK(world.download(data).front() == root + 1);
}

DTEST_CONFORMANCE("broadcast", LibraryBroadcast);
TESTS_OF_REAL_JOBS("", Collective::broadcast);
