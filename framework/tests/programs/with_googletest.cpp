// A program that has moved to dtest in part.
#define GTEST_DONT_DEFINE_FAIL 1
#include <gtest/gtest.h>

#include <dtest/dtest.hpp>

namespace {

void expect_one(int got) { EXPECT_EQ(got, 1); }

}  // namespace

DTEST_CASE("a helper fails") { expect_one(2); }
DTEST_CASE("a helper passes") {
  expect_one(1);
  GTEST_SUCCEED();
}

TEST(NotYetMoved, Passes) { expect_one(1); }
