// Checks that fail where a test framework could lose them. Each test has a suite of its own.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;
using namespace std::chrono_literals;

#define IN_SUITE(suite, ...) DTEST_CASE(__VA_ARGS__, doctest::test_suite(suite))

namespace {

struct Teardown {
  int rank;
  explicit Teardown(World& world) : rank(world.rank()) {}
  Teardown(const Teardown&) = delete;
  Teardown& operator=(const Teardown&) = delete;
  ~Teardown() { CHECK(rank != 1); }
};

/// AT_EXIT says what its destructor does, once a test has armed it.
struct AtExit {
  bool armed = false;
  AtExit() {
    if (std::getenv("CHECK_BEFORE_MAIN") != nullptr) CHECK(armed);
    if (std::getenv("MPI_BEFORE_MAIN") != nullptr) MPI_Init(nullptr, nullptr);
  }
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() {
    const std::string how = armed ? std::getenv("AT_EXIT") : "";
    CHECK(how != "check");
    if (how == "crash") std::abort();
    if (how == "exit") _exit(0);
    if (how == "hang") pause();
  }
} at_exit;

template <class Body>
void in_child(Body body) {
  const pid_t child = fork();
  if (child == 0) return body();
  waitpid(child, nullptr, 0);
}

std::atomic<bool> may_go_on = false;
std::thread late_thread;

/// Rank 1 sends a bad value.
int sum_at_root(World& world) {
  const auto sum = world.upload(std::vector{0});
  world.reduce(world.upload(std::vector{world.rank() == 1 ? 5 : 1}), sum, Op::sum, 0);
  return world.download(sum).front();
}

}  // namespace

IN_SUITE("fine", "passes") { CHECK(world.size() > 0); }
IN_SUITE("skipped", "skips") { world.skip("not here"); }
IN_SUITE("static", "arms the destructor") { at_exit.armed = world.rank() == 1; }
IN_SUITE("state", "uses it") { suite_state<Teardown>(); }

IN_SUITE("elsewhere", "a child fails") {
  in_child([] {
    CHECK(1 == 2);
    _exit(0);
  });
}
IN_SUITE("elsewhere", "a child leaves the test") {
  in_child([] { REQUIRE(1 == 2); });
}
IN_SUITE("elsewhere", "a child passes") {
  in_child([] { CHECK(1 == 1); });
}
IN_SUITE("elsewhere", "a destructor fails after a skip") {
  const Teardown teardown{world};
  world.skip("not here");
}
IN_SUITE("elsewhere", "a destructor checks a call that the skip drops") {
  const auto data = world.upload(std::vector{1});
  const std::shared_ptr<void> teardown{nullptr, [&](void*) {
                                         world.all_reduce(data, Op::sum);
                                         CHECK(world.download(data).front() == world.size());
                                       }};
  world.skip("not here");
}
IN_SUITE("elsewhere", "starts a thread") {
  late_thread = std::thread{[rank = world.rank()] {
    while (!may_go_on) std::this_thread::sleep_for(1ms);
    CHECK(rank != 1);
  }};
}
IN_SUITE("elsewhere", "may fail", doctest::may_fail()) {
  may_go_on = true;
  late_thread.join();
}
IN_SUITE("elsewhere", "its own thread may fail", doctest::may_fail()) {
  std::thread{[] { CHECK(1 == 2); }}.join();
}
IN_SUITE("elsewhere", "over its timeout", doctest::timeout(0.01)) { std::this_thread::sleep_for(20ms); }

IN_SUITE("subcases", "no pass without one") {
  int chosen = 0;
  SUBCASE("one") { chosen = 1; }
  if (world.size() > 100) {
    SUBCASE("never") { chosen = 2; }
  }
  SUBCASE("last") { return; }
  CHECK(chosen > 0);
}

IN_SUITE("subcases", "a lambda's after a return") {
  const auto later = [] {
    SUBCASE("fails") { CHECK(1 == 2); }
  };
  SUBCASE("returns") { return; }
  later();
}

IN_SUITE("values", "an output is never written") {
  for (const bool writes : {true, false}) {
    const auto output = world.allocate<float>(1001);
    if (writes) world.copy(world.upload(std::vector(1001, 7.F)), output);
    check_close(world, output, std::vector(1001, 7.F), {});
  }
}
IN_SUITE("values", "fresh memory holds poison") {
  CHECK(world.download(world.allocate<std::uint16_t>(600'001)) ==
        std::vector<std::uint16_t>(600'001, 0x7fff));
}
IN_SUITE("values", "NaN") { check_close(world, world.upload(std::vector{NAN}), std::vector{NAN}, {}); }
IN_SUITE("values", "NaN on purpose") {
  check_close(world, world.upload(std::vector{NAN}), std::vector{NAN}, {.equal_nan = true});
}
IN_SUITE("values", "the eighth digit") { CHECK(std::vector{1.0000001F} == std::vector{1.F}); }
IN_SUITE("values", "element 77") {
  std::vector<int> changed(100);
  changed[77] = 5;
  CHECK_EQ(changed, std::vector<int>(100));
}

IN_SUITE("blame", "the root checks a sum") {
  const auto sum = world.upload(std::vector{0});
  world.reduce(world.upload(std::vector{world.rank() == 1 ? 5 : 1}), sum, Op::sum, 0);
  if (world.rank() != 0) return;
  CHECK(world.download(sum).front() == world.size());
  check_close(world, sum, std::vector{world.size()}, {});
  throw std::runtime_error("the sum is wrong");
}
IN_SUITE("blame", "the root checks MPI's sum") {
  int own = world.rank() == 1 ? 5 : 1;
  int sum = 0;
  MPI_Reduce(&own, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (world.rank() == 0) CHECK(sum == world.size());
}
IN_SUITE("blame", "marked no_blame", no_blame{}) {
  check_close(world, world.upload(std::vector{world.rank()}),
              std::vector{world.rank() == 0 ? 5 : world.rank()}, {});
}
IN_SUITE("blame", "keeps a sum") { suite_state<int>() = sum_at_root(world); }
IN_SUITE("blame", "the root checks the kept sum") {
  if (const int sum = suite_state<int>(); world.rank() == 0) CHECK(sum == world.size());
}
IN_SUITE("blame", "a sender fails by itself") {
  world.reduce(world.upload(std::vector{1}), world.upload(std::vector{0}), Op::sum, 0);
  CHECK(world.rank() != 1);
}

IN_SUITE("polls", "one rank waits for a message that is never sent") {
  for (int arrived = 0; world.rank() == 1 && arrived == 0; std::this_thread::sleep_for(100ms))
    MPI_Iprobe(0, 0, world.mpi(), &arrived, MPI_STATUS_IGNORE);
}
IN_SUITE("disk", "fills up") {
  const rlim_t bytes = std::stoul(std::getenv("MOST_BYTES"));
  const rlimit limit{bytes, bytes};
  std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

IN_SUITE("rare", "one seed in 16") { CHECK(world.seed() % 16 != 3); }
IN_SUITE("excused", "may fail", doctest::may_fail()) { CHECK(1 == 2); }
IN_SUITE("moody", "fails or skips") {
  if (std::getenv("SKIP") != nullptr) world.skip("not now");
  CHECK(1 == 2);
}
IN_SUITE("moody", "fails once") { CHECK(std::getenv("SKIP") != nullptr); }
IN_SUITE("twins", "same name") {}
IN_SUITE("twins", "same name") { CHECK(1 == 2); }
DTEST_SWEEP("takes a name", axis(std::getenv("AXIS") == nullptr ? "own" : std::getenv("AXIS"), {0, 1}),
            doctest::test_suite("axis")) {}
