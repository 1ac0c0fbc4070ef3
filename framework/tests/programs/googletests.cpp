// GoogleTest's tests under dtest::gtest, for test_daily_use.py.
#include <unistd.h>

#include <dtest/gtest.hpp>

namespace {

int own_rank() { return dtest::current_world().rank(); }

class Sums : public testing::Test {
 protected:
  void SetUp() override { value = own_rank() + 1; }
  int value = 0;
};

TEST_F(Sums, AddUp) {
  dtest::World& world = dtest::current_world();
  const auto data = world.upload(std::vector{value});
  world.all_reduce(data, dtest::Op::sum);
  EXPECT_EQ(world.download(data).front(), world.size() * (world.size() + 1) / 2);
}

class Sizes : public testing::TestWithParam<int> {};
TEST_P(Sizes, ArePositive) { EXPECT_GT(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(1, 2));

TEST(Skips, OnAllRanks) { GTEST_SKIP() << "no fabric"; }
TEST(Skips, DISABLED_Old) { FAIL(); }

TEST(Fails, OnRank1) { EXPECT_NE(own_rank(), 1) << "a detail"; }
TEST(Fails, BeforeACollective) {
  ASSERT_NE(own_rank(), 2);
  dtest::current_world().barrier();
}
TEST(Fails, ByThrowing) {
  if (own_rank() == 1) throw std::runtime_error("out of luck");
}

TEST(Hangs, OnRank1) {
  if (own_rank() == 1) pause();
}

}  // namespace
