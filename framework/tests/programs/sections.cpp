// Mistakes around groups, queues, graphs, messages and smaller communicators, at 4 ranks. After each test
// that fails on purpose, "then" shows that the run is sound again.
#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

void exchange(World& world) {
  for (const Call& call :
       std::initializer_list<Call>{SendRecv{Dtype::int32, 1, 1}, AllReduce{Dtype::int32, Op::sum, 1}}) {
    Trial trial{world, call};
    trial.run();
    trial.verify();
  }
}

struct IgnoresTheRoot {
  static void broadcast(World& world, View input, View output, int /*root*/) {
    world.broadcast(input, output, 0);
  }
};

}  // namespace

#define MISTAKE(name)                                          \
  static void DOCTEST_CAT(mistake_, __LINE__)(World&);         \
  DTEST_CASE(name) { DOCTEST_CAT(mistake_, __LINE__)(world); } \
  DTEST_CASE("then") { exchange(world); }                      \
  static void DOCTEST_CAT(mistake_, __LINE__)(World & world)

TEST_SUITE("mistakes") {
  MISTAKE("another root") { world.broadcast(world.upload(std::vector{1}), world.rank() == 2 ? 1 : 0); }

  MISTAKE("another collective") {
    const auto data = world.upload(std::vector{1});
    world.rank() == 2 ? world.broadcast(data, 0) : world.all_reduce(data, Op::sum);
  }

  MISTAKE("another op in a subgroup") {
    const auto part = world.subgroup({3, 2, 1});
    if (part) part->all_reduce(world.upload(std::vector{1}), world.rank() == 2 ? Op::max : Op::sum);
  }

  MISTAKE("another list of ranks") { CHECK(world.subgroup({0, world.rank() == 2 ? 2 : 1}) == nullptr); }

  MISTAKE("throws before a send") {
    if (world.rank() == 2) throw std::runtime_error("no luck");
    if (world.rank() == 3) world.recv(world.allocate<int>(1), 2);
  }

  MISTAKE("throws in a subgroup") {
    const auto half = world.split(world.rank() % 2, 0);
    if (world.rank() == 2) throw std::runtime_error("no luck");
    half->all_reduce(world.upload(std::vector{1}), Op::sum);
  }

  MISTAKE("throws in a group") {
    const auto input = world.upload(std::vector{1});
    const auto output = world.allocate<int>(1);
    world.group([&] {
      world.recv(output, (world.rank() + 3) % 4);
      if (world.rank() == 2) throw std::runtime_error("no luck");
      world.send(input, (world.rank() + 1) % 4);
    });
  }

  MISTAKE("throws between launches") {
    const auto input = world.upload(std::vector{1});
    const auto output = world.allocate<int>(1);
    const Graph graph = world.capture(
        [&] { world.send_recv(input, (world.rank() + 1) % 4, output, (world.rank() + 3) % 4); });
    graph.launch();
    if (world.rank() == 2) throw std::runtime_error("no luck");
    graph.launch();
  }

  MISTAKE("leaks") {
    std::vector<Memory> kept;
    check_for_leaks(world, [&] {
      if (world.rank() == 2) kept.push_back(world.platform().allocate(8));
    });
  }
}

// MPI completes these calls, where NCCL would hang.
TEST_SUITE("completed") {
  MISTAKE("a send without its recv") {
    if (world.rank() == 2) world.send(world.upload(std::vector{1}), 3);
  }

  MISTAKE("another op in a queue") {
    const auto data = world.upload(std::vector{1});
    world.queue([&] { world.all_reduce(data, world.rank() == 2 ? Op::max : Op::sum); });
  }
}

TEST_SUITE("refusals") {
  DTEST_CASE("of arguments") {
    using doctest::Contains;
    const auto one = world.allocate<int>(1);
    const auto four = world.allocate<int>(4);
    const Blocks ones{{0, 1}, {1, 1}, {2, 1}, {3, 1}};
    CHECK_THROWS_WITH(world.broadcast(one, 4), Contains("there is no rank 4, only 0 to 3"));
    CHECK_THROWS_WITH(world.send(one, -1), Contains("there is no rank -1"));
    CHECK_THROWS_WITH(world.all_gather(one, world.allocate<int>(5)),
                      Contains("they hold 1 and 4 equal blocks"));
    CHECK_THROWS_WITH(world.all_gather(four.view().part(world.rank() == 0 ? 1 : 0, 1), four),
                      Contains("overlap in part"));
    if (world.backend() != "mpi")
      CHECK_THROWS_WITH(world.all_to_all(four, four), Contains("no in-place form"));
    CHECK_THROWS_WITH(world.all_to_all_v(four, ones, one, ones),
                      Contains("at offset 1 is outside the output"));
    CHECK_THROWS_WITH(world.all_to_all_v(four, ones, one, Blocks(4, {0, 1})),
                      Contains("two blocks of the output overlap"));
    CHECK_THROWS_WITH(Trial(world, Gather{Dtype::int8, 1, 4}), Contains("no such root"));
    CHECK_THROWS_WITH(static_cast<void>(world.subgroup({1, 1})),
                      Contains("different ranks from 0 to 3, not {1, 1}"));
    CHECK_THROWS_WITH(static_cast<void>(world.split(0, 0, {.max_ctas = 0})),
                      Contains("max_ctas must be between"));
    CHECK_THROWS_WITH(world.abort(), Contains("later cases use this one"));
    exchange(world);
  }

  DTEST_CASE("of sections") {
    using doctest::Contains;
    Trial trial{world, AllReduce{Dtype::int32, Op::sum, 1}};
    CHECK_THROWS_WITH(world.group([&] { trial.verify(); }), Contains("verifying a Trial cannot be inside"));
    CHECK_THROWS_WITH(world.queue([&] { world.barrier(); }), Contains("barrier() cannot be inside"));
    CHECK_THROWS_WITH(world.use_stream(1), Contains("only inside a queue"));
    CHECK_THROWS_WITH(world.group([&] { world.all_reduce(world.allocate<int>(1), Op::sum); }),
                      Contains("was freed before"));
    CHECK_THROWS_WITH(static_cast<void>(trial.input().part(1, 1)), Contains("outside a View of 1"));
    auto own = world.split(0, 0);
    const Graph graph = world.capture([&] { own->all_reduce(trial.input(), trial.output(), Op::sum); });
    graph.launch();
    trial.verify();
    own.reset();
    CHECK_THROWS_WITH(graph.launch(), Contains("ended with a communicator"));
  }
}

TEST_SUITE("other") {
  DTEST_CASE("forgets to wait for a stream") {
    Trial trial{world, AllReduce{Dtype::int32, Op::sum, 100}};
    const auto staged = world.upload(std::vector<int>(100));
    trial.run();
    world.queue([&] {
      world.copy(trial.input(), staged);
      world.use_stream(1);
      world.all_reduce(staged, trial.output(), Op::sum);
    });
    trial.verify();
  }

  DTEST_CASE("needs a petabyte") { world.require_memory(world.rank() == 2 ? std::size_t{1} << 50 : 1); }
  DTEST_CASE("one seed in four") { CHECK(world.seed() % 4 != 0); }
  DTEST_CASE("is opt-in", opt_in{}) { FAIL("ran"); }
  DTEST_CONFORMANCE("ignores the root", IgnoresTheRoot);
}
