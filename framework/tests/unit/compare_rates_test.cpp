// How often a comparison raises a false alarm, and how often it catches a planted slowdown.
#include <array>
#include <cmath>
#include <random>

#include "compare/log_text.hpp"
#include "compare_support.hpp"
#include "core/text.hpp"
#include "report/files.hpp"

namespace dtest::testing {
namespace {

/// For each case, the median of each recorded launch.
std::vector<Sample> recorded_launches(const std::string& name) {
  const std::string text = read_file(DTEST_TEST_DATA "/launches-" + name + ".txt");
  std::vector<Sample> cases;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    const auto words = words_of(line);
    cases.resize(words.size());
    for (std::size_t i = 0; i < words.size(); ++i) cases[i].push_back(number_in(words[i]).value());
  }
  return cases;
}

struct Rates {
  double false_alarms = 0;
  double detections = 0;
  double doubts = 0;  ///< The planted fault passes, but is marked.
};

/// docs/compare.md has these figures.
Rates shown(const std::string& what, const Rates& rates) {
  MESSAGE(fmt::format("{}: false alarms {:.1f}%, caught {:.1f}%, in doubt {:.1f}%", what,
                      100 * rates.false_alarms, 100 * rates.detections, 100 * rates.doubts));
  return rates;
}

/// `draw` gives the cases' times for both sides. The planted fault doubles the time of one case.
template <class Draw>
Rates rates_of(std::size_t draws, Draw draw) {
  Rates rates;
  const double share = 1 / static_cast<double>(draws);
  for (std::size_t number = 0; number < draws; ++number) {
    auto [before, now] = draw();
    const Side old_side = side_with(before);
    if (exit_code_of(compare(old_side, side_with(now), {})) != 0) rates.false_alarms += share;
    const std::size_t slow = number % now.size();
    for (double& time : now[slow]) time *= 2;
    const ComparedCase planted = compare(old_side, side_with(now), {}).cases[slow];
    if (planted.change == Change::slower) rates.detections += share;
    if (planted.unsettled) rates.doubts += share;
  }
  return rates;
}

/// Whole launches are drawn, without replacement, so that the cases of one launch keep their common luck.
Rates resampled_rates(const std::string& name, std::size_t launches, std::size_t draws) {
  const std::vector<Sample> recorded = recorded_launches(name);
  std::vector<std::size_t> order(recorded.at(0).size());
  REQUIRE(order.size() >= 2 * launches);
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::mt19937 random{7};
  return rates_of(draws, [&] {
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random() % i]);
    std::array<std::vector<Sample>, 2> sides{std::vector<Sample>(recorded.size()),
                                             std::vector<Sample>(recorded.size())};
    for (std::size_t index = 0; index < recorded.size(); ++index) {
      for (std::size_t i = 0; i < 2 * launches; ++i)
        sides.at(i % 2)[index].push_back(recorded[index][order[i]]);
    }
    return sides;
  });
}

/// Each time is anywhere within 20% of the true one.
Rates noisy_rates(std::size_t launches, std::size_t cases, std::size_t draws) {
  std::mt19937 random{11};
  return rates_of(draws, [&] {
    std::array<std::vector<Sample>, 2> sides;
    for (auto& side : sides) {
      side.assign(cases, Sample(launches));
      for (Sample& times : side) {
        for (double& time : times) time = 80 + 40 * std::ldexp(static_cast<double>(random()), -32);
      }
    }
    return sides;
  });
}

}  // namespace

TEST_SUITE_BEGIN("compare");

// Both were recorded under load: a case's launches differ up to fourfold on one rank, and 67-fold on two.
TEST_CASE("rates on resamples of recorded launches") {
  for (const auto& [name, least_detections] :
       {std::pair{"1-rank", 0.5}, {"2-ranks", 0.25}, {"2-ranks-idle", 0.95}}) {
    const Rates ten = shown(fmt::format("{}, 10 launches", name), resampled_rates(name, 10, 1200));
    CHECK(ten.false_alarms <= 0.01);
    CHECK(ten.detections >= least_detections);
    CHECK(ten.detections + ten.doubts >= 0.9);
    CHECK(shown(fmt::format("{}, 1 launch", name), resampled_rates(name, 1, 1200)).detections >= 0.5);
  }
}

TEST_CASE("rates with 20% of noise") {
  const Rates ten = shown("10 launches", noisy_rates(10, 20, 400));
  CHECK(ten.false_alarms <= 0.01);
  CHECK(ten.detections >= 0.99);
  const Rates one = shown("1 launch", noisy_rates(1, 20, 1000));
  CHECK(one.false_alarms <= 0.01);
  CHECK(one.detections >= 0.9);
}

TEST_SUITE_END();

}  // namespace dtest::testing
