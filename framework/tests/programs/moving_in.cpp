// A suite as it was written for doctest and its MPI extension, but for the include.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <dtest/doctest_mpi.hpp>

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace {

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

struct Counter {
  int value = 1;
};

}  // namespace

TEST_SUITE("mpi") {
  MPI_TEST_CASE("a pair", 2) {
    static_assert(decltype(test_nb_procs_as_int_constant)::value == 2);
    int sum = test_rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, test_comm);
    CHECK(sum == 3);
    CHECK(test_nb_procs == 2);
    MPI_WARN(0, test_rank == 0);
    MPI_CHECK(1, test_rank == 1);
    MPI_REQUIRE(0, world_rank() == 0);
    MPI_WARN_FALSE(0, test_rank == 1);
    MPI_CHECK_FALSE(1, test_rank == 0);
    DOCTEST_MPI_REQUIRE_FALSE(0, test_rank == 1);
  }

  MPI_TEST_CASE("too many", 64) { FAIL("ran"); }
  DOCTEST_MPI_TEST_CASE("decorated" * doctest::should_fail(), 1) { MPI_CHECK(0, false); }
  MPI_TEST_CASE("wrong on one", 3) { MPI_CHECK(2, test_rank == 0); }
}

TEST_SUITE("plain") {
  TEST_CASE_FIXTURE(Counter, "fixture, with a comma") { CHECK(value == 1); }
  TEST_CASE_TEMPLATE("typed", T, int, double) { CHECK(T{} == 0); }
  TEST_CASE("skipped" * doctest::skip()) { CHECK(world_rank() == 0); }

  SCENARIO("a story") {
    GIVEN("a rank") {
      THEN("it is not negative") { CHECK(world_rank() >= 0); }
    }
  }
}

TEST_SUITE("tolerated" * doctest::may_fail()) {
  TEST_CASE("flaky") { CHECK(world_rank() != 1); }
}

TEST_CASE("branches") {
  SUBCASE("good") { CHECK(true); }
  SUBCASE("bad one") { CHECK(world_rank() != 1); }
}

TEST_SUITE("output") {
  TEST_CASE("passes") { std::printf("from a pass, unfinished"); }

  TEST_CASE("fails") {
    std::printf("by printf\n");
    std::cout << "by cout\n";
    if (world_rank() == 1) CHECK(write(STDERR_FILENO, "by write\x1b\n", 10) == 0);
  }

  TEST_CASE("floods") {
    if (world_rank() != 0) return;
    for (int line = 1; line <= 20000; ++line) std::printf("line %d of a flood\n", line);
    FAIL("flooded");
  }
}

TEST_SUITE("fatal") {
  TEST_CASE("crashes") {
    if (world_rank() != 1) return;
    std::printf("last words");
    std::abort();
  }

  TEST_CASE("hangs" * doctest::timeout(1)) {
    if (world_rank() != 1) return;
    std::printf("last words");
    while (true) pause();
  }
}
