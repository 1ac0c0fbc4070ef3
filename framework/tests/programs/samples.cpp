// Tests as a user would write them. The suites "good" and "platform" pass, and the others fail on purpose.
#include <sys/prctl.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;

TEST_SUITE("good") {
  DTEST_CASE("adds every rank's value", min_ranks(2)) {
    auto data = world.upload(std::vector{world.rank() + 1});
    world.all_reduce(data, Op::sum);
    const int n = world.size();
    CHECK(world.download(data) == std::vector{n * (n + 1) / 2});
  }

  DTEST_SWEEP("matches the oracle", dtypes(Dtype::float32, Dtype::bfloat16) * all_ops * counts(0, 33)) {
    const auto [dtype, op, count] = point;
    Trial trial{world, AllReduce{dtype, op, count}};
    world.all_reduce(trial.input(), trial.output(), op);
    CHECK(trial.verify());
  }

  DTEST_SWEEP("groups", group_sizes(1, 2, scope.ranks) * axis("scale", {-2, 3}), min_ranks(2)) {
    const auto [ranks, scale] = point;
    int size = 0;
    MPI_Comm_size(world.mpi(), &size);
    CHECK(size == ranks);
    const auto input = world.upload(std::vector{1.0, 2.0});
    const auto output = world.allocate<double>(2);
    world.all_reduce(input.view().scaled_by(scale), output, Op::premulsum);
    CHECK(world.download(output) == std::vector{1.0 * scale * size, 2.0 * scale * size});
  }

  DTEST_CASE("bad arguments are refused before the call") {
    const auto small = world.allocate<int>(4);
    CHECK_THROWS_WITH(world.all_reduce(small, world.allocate<int>(5), Op::sum),
                      doctest::Contains("the output 5 of int32"));
    CHECK_THROWS_WITH(world.all_reduce(small.view().scaled_by(0.5), Op::premulsum),
                      doctest::Contains("0.5 is no int32"));
    CHECK_THROWS_WITH(
        world.all_reduce({small.data(), 2, Dtype::int32}, {small.data() + 1, 2, Dtype::int32}, Op::sum),
        doctest::Contains("overlap"));
    CHECK_THROWS_WITH(static_cast<void>(world.allocate<char>(std::size_t{1} << 50)),
                      doctest::Contains("out of memory"));
  }

  TEST_CASE("plain doctest") { MESSAGE("seen once"); }
  DTEST_CASE("is meant to fail", doctest::should_fail()) { CHECK(world.rank() != 0); }
  DTEST_CASE("needs a cluster", min_ranks(1000)) { FAIL("ran"); }
  DTEST_CASE("skips itself") {
    SUBCASE("early") { world.skip("no reason"); }
  }

  DTEST_CASE("calls belong to the test's thread") {
    std::thread{[&] { CHECK_THROWS_WITH(world.barrier(), doctest::Contains("another thread")); }}.join();
  }
}

const int timer_slack = prctl(PR_GET_TIMERSLACK);

TEST_SUITE("platform") {
  DTEST_CASE("devices") {
    Platform& platform = world.platform();
    REQUIRE(platform.available());
    CHECK(platform.visibility_variable() == (platform.name() == "cuda" ? "CUDA_VISIBLE_DEVICES" : ""));
    const int own = platform.current_device();
    CHECK(platform.properties(own).memory_bytes > 0);
    {
      const DeviceGuard guard{platform, platform.device_count() - 1};
      CHECK(platform.current_device() == platform.device_count() - 1);
      platform.synchronize();
      const auto data = world.upload(std::vector<int>(300'000, 1));
      world.all_reduce(data, Op::sum);
      CHECK(world.download(data) == std::vector<int>(300'000, world.size()));
    }
    CHECK(platform.current_device() == own);
    CHECK_THROWS_AS(platform.select_device(platform.device_count()), Error);
  }

  DTEST_CASE("sleeps are as exact as before MPI_Init") { CHECK(prctl(PR_GET_TIMERSLACK) == timer_slack); }

  DTEST_CASE("memory") {
    Platform& platform = world.platform();
    platform.reset_peak_memory();
    const void* const first = platform.allocate(5000).data();
    const Memory second = platform.allocate(4500);
    CHECK(second.data() == first);
    CHECK(platform.memory_stats().current == 4500);
    CHECK(platform.memory_stats().peak == 5000);
    platform.reset_peak_memory();
    CHECK(platform.memory_stats().peak == 4500);
    static_cast<void>(platform.allocate(1 << 20));
    CHECK(platform.memory_stats().cached >= 1 << 20);
    platform.empty_cache();
    CHECK(platform.memory_stats().cached == 0);
  }
}

namespace {

struct Unscaled {
  static void all_reduce(World& world, View input, View output, Op op) {
    world.all_reduce(input, output, op == Op::avg ? Op::sum : op);
  }
};

}  // namespace

TEST_SUITE("bad") {
  DTEST_CASE("all but one") {
    INFO("context ", 42);
    const bool fine = world.rank() == 6;
    CHECK(fine);
  }

  DTEST_CASE("throws") {
    INFO("while loading");
    SUBCASE("inner") {
      if (world.rank() == 1) throw std::runtime_error("no luck");
    }
  }

  DTEST_CASE("says so") {
    if (world.rank() == 3) FAIL("gave up");
  }

  DTEST_CASE("each its own") { CHECK(world.rank() == -1); }
  DTEST_CASE("vectors") { CHECK(std::vector{1, 2} == std::vector{1, 3}); }
  DTEST_CASE("forgets to verify") { const Trial trial{world, AllReduce{Dtype::int8, Op::sum, 1}}; }
  DTEST_CASE("passes by mistake", doctest::should_fail()) { CHECK(world.size() > 0); }

  DTEST_CASE("skips alone", doctest::should_fail()) {
    if (world.rank() == 1) world.skip("tired");
  }

  DTEST_CASE("every third time") {
    static int runs = 0;
    CHECK(++runs % 3 != 0);
  }

  TEST_CASE("plain doctest") { CHECK(1 + 1 == 3); }
  DTEST_CONFORMANCE("unscaled", Unscaled);
}

TEST_SUITE("text") {
  DTEST_CASE("<a href='x'>&\"$(touch pwned)\" *\xff") {
    using namespace std::string_literals;
    FAIL_CHECK("]]><b>&amp;\x1b[31m\xc3\xa9\xc3\0end\n::error::planted\n##[group]x"s);
    FAIL_CHECK(std::string(1 << 20, 'y'));
  }
}

TEST_SUITE("unfinished") {
  // The console shows a test's failures after its last case, which passes here.
  DTEST_SWEEP("lines", axis("step", {1, 2}), opt_in{}) {
    const auto [step] = point;
    std::printf("step %d", step);
    std::fprintf(stderr, "aside %d", step);
    CHECK(step == 2);
  }

  DTEST_CASE("whole line", opt_in{}) { std::puts("whole"); }

  DTEST_CASE("last words", opt_in{}) {
    std::printf("dying");
    std::abort();
  }
}

TEST_SUITE("released") {
  DTEST_CASE("meets a skip while unwinding", opt_in{}) {
    struct Farewell : Fixture {
      ~Farewell() {
        const Trial proves_nothing{world, AllReduce{Dtype::int32, Op::max, 1}, Pattern::overflow};
      }
    };
    const Farewell farewell;
    world.all_reduce(world.allocate<int>(static_cast<std::size_t>(world.rank()) + 1), Op::sum);
  }
}
