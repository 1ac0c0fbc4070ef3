#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "extensions.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryAllToAll : BuiltIn {
  static void all_to_all(World& world, View input, View output) { world.all_to_all(input, output); }
};

struct Uneven : BuiltIn {
  static void all_to_all_v(World& world, View input, const Blocks& sent, View output,
                           const Blocks& received) {
    world.all_to_all_v(input, sent, output, received);
  }
};

}  // namespace

DTEST_CASE("transposes", no_blame{}, only_calls{Collective::all_to_all}) {
  std::vector<long> row;
  std::vector<long> column;
  for (long peer = 0; peer < world.size(); ++peer) {
    row.push_back(100'000L * world.rank() + peer);
    column.push_back(100'000L * peer + world.rank());
  }
  auto output = world.upload(std::vector(row.size(), -1L));
  world.all_to_all(world.upload(row), output);
  CHECK(world.download(output) == column);
}

// The matrix below leaves gaps between the blocks. This has none, as in a mixture of experts.
DTEST_CASE("packs uneven blocks", no_blame{}, only_calls{Collective::all_to_all_v}) {
  std::vector<int> input;
  std::vector<int> expected;
  Blocks sent;
  Blocks received;
  const auto count = [](int from, int to) { return static_cast<std::size_t>(from + 2 * to + 1) % 4; };
  for (int peer = 0; peer < world.size(); ++peer) {
    sent.push_back({input.size(), count(world.rank(), peer)});
    input.insert(input.end(), sent.back().count, 10'000 * world.rank() + peer);
    received.push_back({expected.size(), count(peer, world.rank())});
    expected.insert(expected.end(), received.back().count, 10'000 * peer + world.rank());
  }
  auto output = world.upload(std::vector(expected.size(), -1));
  world.all_to_all_v(world.upload(input), sent, output, received);
  CHECK(world.download(output) == expected);
}

DTEST_CONFORMANCE("alltoall", LibraryAllToAll);
DTEST_CONFORMANCE("uneven", Uneven);
TESTS_OF_REAL_JOBS("", Collective::all_to_all);
TESTS_OF_REAL_JOBS("uneven ", Collective::all_to_all_v);

DTEST_SWEEP("in place",
            extensions::matrix(scope, Extension::in_place_all_to_all, dtypes(scope.moved_dtypes),
                               dtypes(Dtype::float32), {{true}, {true, 1}}),
            only_calls{Collective::all_to_all}) {
  const auto [dtype, count, ranks, layout, mode] = point;
  // An id without a layout, and --layout, would give it two buffers.
  extensions::check(world, AllToAll{dtype, count}, {true, layout.send_offset});
}
