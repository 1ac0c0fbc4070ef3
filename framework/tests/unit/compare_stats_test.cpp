#include <bit>
#include <cmath>
#include <random>

#include "compare_support.hpp"
#include "stats/holm.hpp"
#include "stats/mann_whitney.hpp"

namespace dtest::testing {
namespace {

/// By trying every way to split the values.
stats::Tails by_enumeration(const Sample& first, const Sample& second) {
  Sample all = second;
  all.insert(all.end(), first.begin(), first.end());
  const auto u_of = [&](unsigned chosen) {
    double u = 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (std::size_t j = 0; j < all.size(); ++j) {
        if ((chosen >> i & 1U) > (chosen >> j & 1U)) u += all[i] > all[j] ? 1 : all[i] == all[j] ? 0.5 : 0;
      }
    }
    return u;
  };
  const double seen = u_of((1U << second.size()) - 1);
  double splits = 0;
  stats::Tails tails{0, 0};
  for (unsigned chosen = 0; chosen < 1U << all.size(); ++chosen) {
    if (static_cast<std::size_t>(std::popcount(chosen)) != second.size()) continue;
    const double u = u_of(chosen);
    ++splits;
    tails.greater += u >= seen ? 1 : 0;
    tails.less += u <= seen ? 1 : 0;
  }
  return {tails.greater / splits, tails.less / splits};
}

}  // namespace

TEST_SUITE_BEGIN("compare");

TEST_CASE("Mann-Whitney's p is that of all splits, with and without ties") {
  std::mt19937 random{3};
  stats::MannWhitney statistics;
  for (int round = 0; round < 150; ++round) {
    const unsigned values = round % 2 == 0 ? 4 : 1000;
    Sample first(1 + random() % 6);
    Sample second(1 + random() % 6);
    for (Sample* sample : {&first, &second}) {
      for (double& value : *sample) value = static_cast<double>(random() % values);
    }
    const stats::Tails expected = by_enumeration(first, second);
    const stats::Tails found = statistics.test(first, second);
    CHECK(found.greater == about(expected.greater));
    CHECK(found.less == about(expected.less));
  }
}

TEST_CASE("large samples take the normal approximation") {
  stats::MannWhitney statistics;
  // U is 1,072 of 1,600, and its deviation the root of 40 * 40 * 81 / 12.
  const stats::Tails tails = statistics.test(steps(40, 0, 1), steps(40, 7.5, 1));
  CHECK(tails.greater == about(std::erfc(271.5 / std::sqrt(2 * 10800.0)) / 2));
  CHECK(tails.less > 0.99);
  CHECK(statistics.test(Sample(40, 1), Sample(40, 1)).greater == 1);
}

TEST_CASE("the ratio's interval holds the factors that the test does not reject") {
  stats::MannWhitney statistics;
  std::mt19937 random{5};
  for (const std::size_t size : {4U, 7U, 10U, 40U}) {
    Sample first(size);
    Sample second(size + 1);
    for (double& value : first) value = 1e6 + static_cast<double>(random() % 500'000);
    for (double& value : second) value = 2e6 + static_cast<double>(random() % 900'000);
    const auto tails_at = [&](double factor) {
      Sample scaled = first;
      for (double& value : scaled) value *= factor;
      return statistics.test(scaled, second);
    };
    const auto [low, high] = statistics.ratio(first, second).interval.value();
    CHECK(tails_at(low * (1 - 1e-10)).greater <= 0.025);
    CHECK(tails_at(low * (1 + 1e-10)).greater > 0.025);
    CHECK(tails_at(high * (1 + 1e-10)).less <= 0.025);
    CHECK(tails_at(high * (1 - 1e-10)).less > 0.025);
  }
  CHECK(!statistics.ratio({1, 2, 3}, {4, 5, 6}).interval);
  CHECK(statistics.ratio({10, 10, 10}, {20, 20, 9000}).estimate == about(2));
}

TEST_CASE("Holm's adjustment steps down, and never reorders") {
  CHECK(stats::holm({0.5, 0.015625, 0.125, 0.140625}) == Sample{0.5, 0.0625, 0.375, 0.375});
  CHECK(stats::holm({0.75, 0.875}) == Sample{1, 1});
}

TEST_SUITE_END();

}  // namespace dtest::testing
