#include <numeric>

#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "extensions.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryAllGather : BuiltIn {
  static void all_gather(World& world, View input, View output) { world.all_gather(input, output); }
};

}  // namespace

DTEST_CASE("lists the ranks in order", no_blame{}, only_calls{Collective::all_gather}) {
  std::vector<int> ranks(static_cast<std::size_t>(world.size()), -1);
  auto all = world.upload(ranks);
  world.all_gather(world.upload(std::vector{world.rank()}), all);
  std::iota(ranks.begin(), ranks.end(), 0);
  CHECK(world.download(all) == ranks);
}

DTEST_CONFORMANCE("allgather", LibraryAllGather);
TESTS_OF_REAL_JOBS("", Collective::all_gather);

// The matrix below has no gaps between its blocks.
DTEST_CASE("leaves the gaps between uneven blocks alone", no_blame{}, only_calls{Collective::all_gather_v}) {
  std::vector<int> expected;
  Blocks received;
  const auto count = [](int rank) { return static_cast<std::size_t>(1 + rank % 3); };
  for (int peer = 0; peer < world.size(); ++peer) {
    expected.insert(expected.end(), count(peer + 1), -1 - world.rank());
    received.push_back({expected.size(), count(peer)});
    expected.insert(expected.end(), count(peer), peer);
  }
  auto output = world.upload(std::vector(expected.size(), -1 - world.rank()));
  world.all_gather_v(world.upload(std::vector(count(world.rank()), world.rank())), output, received);
  CHECK(world.download(output) == expected);
}

DTEST_SWEEP("uneven",
            extensions::matrix(scope, Extension::uneven_all_gather, dtypes(scope.moved_dtypes),
                               dtypes(Dtype::float32)),
            only_calls{Collective::all_gather_v}) {
  const auto [dtype, count, ranks, layout, mode] = point;
  extensions::check(world, AllGatherV{dtype, count}, layout);
}
