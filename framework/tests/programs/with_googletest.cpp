// A program that has moved to dtest in part.
#define GTEST_DONT_DEFINE_FAIL 1
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <dtest/dtest.hpp>

namespace {

void expect_one(int got) { EXPECT_EQ(got, 1); }

}  // namespace

DTEST_CASE("a helper fails") { expect_one(2); }
DTEST_CASE("a helper passes") {
  expect_one(1);
  GTEST_SUCCEED();
}
DTEST_CASE("a helper skips") { GTEST_SKIP() << "not here"; }
DTEST_CASE("a child fails") {
  const pid_t child = fork();
  if (child == 0) {
    expect_one(3);
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

TEST(NotYetMoved, Passes) { expect_one(1); }
