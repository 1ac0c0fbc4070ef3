// Ranks that end a communicator at different times, at 4 ranks. After each test, "then" shows that the run is
// sound again.
#include <chrono>
#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

/// NCCL connects ranks at their first call, and only connected ranks wait for each other.
void connect(World& world) { world.all_reduce(world.upload(std::vector{1}), Op::sum); }

std::unique_ptr<World> connected_split(World& world, int colour = 0) {
  auto part = world.split(colour, 0);
  connect(*part);
  return part;
}

}  // namespace

#define ENDING(name)                                          \
  static void DOCTEST_CAT(ending_, __LINE__)(World&);         \
  DTEST_CASE(name) { DOCTEST_CAT(ending_, __LINE__)(world); } \
  DTEST_CASE("then") { connect(world); }                      \
  static void DOCTEST_CAT(ending_, __LINE__)(World & world)

TEST_SUITE("endings") {
  ENDING("throws while the others wait at a gate") {
    const auto part = connected_split(world);
    if (world.rank() == 2) throw std::runtime_error("no luck");
    world.barrier();
  }

  ENDING("throws with a call in flight") {
    connect(world);
    const auto data = world.upload(std::vector{1});
    if (world.rank() == 2) {
      world.queue([&] {
        world.all_reduce(data, Op::sum);
        throw std::runtime_error("no luck");
      });
    }
    world.barrier();
  }

  // Rank 0 gives up waiting for rank 1 at the end of their communicator. Rank 1 must not then close it alone.
  ENDING("throws while another is late to close") {
    const auto half = connected_split(world, world.rank() / 2);
    if (world.rank() == 2) throw std::runtime_error("no luck");
    if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::seconds(2));
  }

  ENDING("aborts before the others") {
    const auto part = connected_split(world);
    if (world.rank() == 2) part->abort();
    world.barrier();
    if (world.rank() != 2) part->abort();
  }

  ENDING("aborts in another order") {
    auto first = connected_split(world);
    auto second = connected_split(world);
    if (world.rank() == 2) std::swap(first, second);
    first->abort();
    second->abort();
  }

  ENDING("skips") {
    const auto part = connected_split(world);
    world.skip("all agree");
  }
}
