// The fixtures as a user would write with them, at 4 ranks. "good" passes, "skips" skips, and in "bad" rank 2
// is at fault.
#include <chrono>
#include <cmath>

#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

int sum_of_ranks(World& part, const World& world) {
  const auto data = part.upload(std::vector{world.rank()});
  part.all_reduce(data, Op::sum);
  return part.download(data).front();
}

struct Parallel : virtual Fixture {
  Require enough{{.ranks = 4}};
  Mesh mesh{2};
};

struct Careful : virtual Fixture {
  LeakCheck leaks;
  Skew skew;
};

struct Both : Parallel, Careful {};

struct Weights {
  explicit Weights(World& world) : values(world.upload(std::vector{world.rank() + 7})) {
    world.broadcast(values, 0);
    ++made;
    ++alive;
  }
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;
  ~Weights() { --alive; }

  Buffer<int> values;
  static inline int made = 0;
  static inline int alive = 0;
};

struct FailsOnce {
  explicit FailsOnce(World& world) {
    world.barrier();
    static int tries = 0;
    if (++tries == 1 && world.rank() == 2) throw std::runtime_error("no luck");
  }
};

/// Right unless calls follow each other with no check between, like a kernel that reuses a buffer too soon.
struct TooEager {
  void all_gather(World& world, View input, View output) {
    const bool follows_another =
        world.platform().memory_stats().current > 4 * (input.bytes() + output.bytes() + 2048) && calls++ > 0;
    world.all_gather(follows_another ? previous : input, output);
    previous = input;
  }

  View previous;
  int calls = 0;
};

struct Forwards {
  static void all_reduce(World& world, View input, View output, Op op) {
    world.all_reduce(input, output, op);
  }
};

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

TEST_SUITE("good") {
  TEST_CASE_FIXTURE(Both, "fixtures combine") {
    SUBCASE("rows") { CHECK(sum_of_ranks(mesh.tensor(), world) == (world.rank() < 2 ? 1 : 5)); }
    SUBCASE("columns") { CHECK(sum_of_ranks(mesh.data(), world) == (world.rank() % 2 == 0 ? 2 : 4)); }
  }

  DTEST_CASE("subgroups and options", needs{.hosts = 1, .memory = 1000}) {
    const Subgroup pair{{3, 1}, {.name = "pair"}};
    CHECK(static_cast<bool>(pair) == (world.rank() % 2 == 1));
    if (pair) CHECK(sum_of_ranks(*pair, world) == 4);
    if (!pair) CHECK_THROWS_WITH(static_cast<void>(pair->rank()), doctest::Contains("not in the Subgroup"));
    CHECK(Configured { {.max_ctas = 2} } -> options().max_ctas == 2);
  }

  // Only lower bounds, which no slow machine can break.
  DTEST_CASE("a slow rank holds up the others, and skew all") {
    {
      const SlowRank slow{2, 0.1};
      CHECK(seconds_for([&] { sum_of_ranks(world, world); }) >= 0.09);
    }
    const Skew skew{0.01};
    const double seconds = seconds_for([&] {
      for (int i = 0; i < 20; ++i) sum_of_ranks(world, world);
    });
    CHECK(seconds >= 0.04);
  }

  DTEST_CASE("the survivors of a failing rank go on") {
    {
      const FailingRank failing{2, 1};
      CHECK(sum_of_ranks(world, world) == 6);
      CHECK(check_throws_on_all_ranks(world, "rank 2 has failed", [&] { sum_of_ranks(world, world); }));
      CHECK_THROWS_AS(world.send(world.allocate<int>(1), 0), const PeerFailed&);
      if (const auto rest = world.shrink({2})) CHECK(sum_of_ranks(*rest, world) == 4);
    }
    CHECK(sum_of_ranks(world, world) == 6);
  }

  DTEST_SWEEP("state is made once for each group size", group_sizes(2, 4) * axis("turn", {1, 2})) {
    const LeakCheck leaks;
    CHECK(world.download(suite_state<Weights>().values).front() == 7);
    CHECK(Weights::made == (world.size() == 4 ? 1 : 2));
  }

  DTEST_CASE("checks that hold") {
    CHECK(check_same_on_all_ranks(world, 1.5));
    CHECK(check_same_on_all_ranks(world, true));
    CHECK(check_same_on_all_ranks(world, "text"));
    CHECK(check_same_on_all_ranks(world, world.upload(std::vector{1, 2})));
    CHECK(check_close(world, world.upload(std::vector{100.5F, 0.01F, NAN, INFINITY}),
                      std::vector<double>{100, 0, NAN, INFINITY},
                      {.relative = 0.01, .absolute = 0.02, .equal_nan = true}));
    CHECK_THROWS_WITH(require(world, {.version = "new"}), doctest::Contains("'new' is not a version"));
    require(world, {.backend = std::string{world.backend()}, .version = "0.5"});
    CHECK_THROWS_WITH(require(world, {.version = "2.27"}), doctest::Contains("without a backend"));
    CHECK_THROWS_WITH(require(world, {.backend = "ncl"}), doctest::Contains("did you mean 'nccl'"));
  }
}

TEST_SUITE("later") {
  TEST_CASE("a suite's state ends with it") { CHECK(Weights::alive == 0); }
}

TEST_SUITE("skips") {
  DTEST_CASE("ranks", needs{.ranks = 5}) { FAIL("ran"); }
  DTEST_CASE("hosts", needs{.hosts = 2}) { FAIL("ran"); }
  DTEST_CASE("devices", needs{.devices = 5}) { FAIL("ran"); }
  DTEST_CASE("memory", needs{.memory = std::size_t{1} << 50}) { FAIL("ran"); }
  DTEST_CASE("capability", needs{.compute_capability = 100}) { FAIL("ran"); }
  DTEST_CASE("backend", needs{.backend = "rccl"}) { FAIL("ran"); }
  DTEST_CASE("version") { require(world, {.backend = std::string{world.backend()}, .version = "99.1"}); }
  DTEST_CASE("mesh") { FAIL(Mesh{3}.data().size()); }
  DTEST_CASE("mesh in a subgroup") {
    if (const Subgroup part{{1, 2, 3}}) FAIL(Mesh{2, *part}.data().size());
    world.barrier();
  }
  DTEST_CASE("subgroup") { FAIL(static_cast<bool>(Subgroup{{0, 4}})); }
}

TEST_SUITE("bad") {
  DTEST_CASE("a value") { check_same_on_all_ranks(world, world.rank() == 2 ? 0.1 : 0.10000000000000002); }
  DTEST_CASE("a text") { check_same_on_all_ranks(world, world.rank() == 2 ? "b" : "a"); }
  DTEST_CASE("a length") { check_same_on_all_ranks(world, std::vector<int>(world.rank() == 2 ? 0 : 3)); }

  DTEST_CASE("a buffer") {
    std::vector<int> values(1000);
    if (world.rank() == 2) values[617] = values[900] = 5;
    check_same_on_all_ranks(world, world.upload(values));
  }

  DTEST_CASE("not close") {
    const std::vector<float> expected{1, 2, 3, 4};
    check_close(world, world.upload(world.rank() == 2 ? std::vector<float>{1, 2.5, 3, 6} : expected),
                world.upload(expected), {.relative = 0.1});
  }

  DTEST_CASE("not a number") {
    check_close(world, world.upload(std::vector{world.rank() == 2 ? NAN : 1.0F}), std::vector{1},
                {.absolute = 1e30});
  }

  DTEST_CASE("does not throw") {
    check_throws_on_all_ranks(world, "luck", [&] {
      if (world.rank() != 2) throw std::runtime_error("no luck");
    });
  }

  DTEST_CASE("keeps memory") {
    Memory kept = world.platform().allocate(100);
    const LeakCheck leaks;
    if (world.rank() == 2) kept = world.platform().allocate(24);
  }

  DTEST_CASE("cannot make its state") { suite_state<FailsOnce>(); }
  DTEST_CASE("then can") { suite_state<FailsOnce>(); }
}

TEST_SUITE("race") { DTEST_CONFORMANCE("eager", TooEager); }

TEST_SUITE("own") {
  DTEST_CONFORMANCE("forwards", Forwards);

  DTEST_CASE("on sockets") {
    const Configured sockets{{.net_name = "Socket"}};
    CHECK(sum_of_ranks(*sockets, world) == sum_of_ranks(world, world));
  }

  DTEST_CASE("first calls in a graph") {
    Trial trial{world, AllReduce{Dtype::float32, Op::sum, 500'001}};
    const Graph graph = world.capture([&] {
      trial.run();
      world.library_barrier();
    });
    graph.launch();
    trial.verify();
  }
}
