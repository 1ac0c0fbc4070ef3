// For test_algorithms.py.
#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;

/// A digest of sums whose bits depend on the order of adding.
static void print_digest(World& world, bool at_root) {
  std::vector<float> values;
  values.reserve(1000);
  for (int i = 0; i < 1000; ++i)
    values.push_back(1.0F / static_cast<float>(1 + i + 7 * world.rank() * world.rank()));
  auto sums = world.allocate<float>(values.size());
  at_root ? world.reduce(world.upload(values), sums, Op::sum, 0)
          : world.all_reduce(world.upload(values), sums, Op::sum);
  if (world.rank() != 0) return;
  std::uint64_t digest = 0;
  for (const std::byte byte : world.download_bytes(sums))
    digest = digest * 31 + std::to_integer<std::uint64_t>(byte);
  CHECK(world.download(sums).front() > 1);
  MESSAGE("digest ", digest);
}

DTEST_CASE("sum") { print_digest(world, false); }
DTEST_CASE("sum at the root") { print_digest(world, true); }

static int after_a_pause_at_level_full(const Scope& scope) {
  if (scope.level == Level::full) std::this_thread::sleep_for(std::chrono::seconds{5});
  return 1;
}

DTEST_SWEEP("slow to plan", axis("n", {after_a_pause_at_level_full(scope)}), one_algorithm{}) {
  world.barrier();
}

DTEST_CASE("unequal shares") {
  const std::size_t last = world.rank() == 1 ? 2 : 1;
  world.all_gather_v(world.allocate<int>(1), world.allocate<int>(4), {{0, 1}, {1, 1}, {2, last}});
}

DTEST_CASE("a gap in the input") {
  world.reduce_scatter_v(world.allocate<int>(4), {{0, 1}, {1, 1}, {3, 1}}, world.allocate<int>(1), Op::sum);
}
