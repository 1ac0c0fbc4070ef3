#include <algorithm>
#include <random>

#include "simulation.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

/// What rank 0 stores about a broadcast to itself whose elements `is_wrong` are spoilt.
Damage damage_of(const std::vector<bool>& is_wrong) {
  const Simulation simulation{{Collective::broadcast, Dtype::int16, Op::sum, is_wrong.size()}, 1, 3};
  simulation.run();
  for (u64 i = 0; i < is_wrong.size(); ++i) {
    if (is_wrong[i]) simulation.set(0, i, simulation.get(0, i) ^ 4);
  }
  return simulation.judge().at(0).damage.at(0);
}

void check_truthful(const std::vector<bool>& is_wrong) {
  const Damage damage = damage_of(is_wrong);
  INFO(damage.map);
  CHECK(damage.count == is_wrong.size());
  CHECK(damage.wrong == static_cast<u64>(std::ranges::count(is_wrong, true)));
  REQUIRE((!damage.map.empty() && damage.map.size() <= 64));
  const auto boundary = [&](u64 part) {
    return is_wrong.begin() + static_cast<std::ptrdiff_t>(damage.first + (damage.last + 1 - damage.first) *
                                                                             part / damage.map.size());
  };
  for (u64 part = 0; part < damage.map.size(); ++part) {
    const auto length = boundary(part + 1) - boundary(part);
    const auto wrong = std::count(boundary(part), boundary(part + 1), true);
    const char symbol = damage.map[part];
    if (symbol == '?' || (symbol >= 'a' && symbol <= 'h')) {
      CHECK(length > 1024);
      CHECK((symbol == '?' ? wrong < length : wrong > 0));
    } else {
      CHECK(symbol == (wrong == 0 ? '.' : wrong == length ? '#' : '0' + (8 * wrong + length - 1) / length));
    }
  }
}

TEST_SUITE("damage") {
  TEST_CASE("a map claims nothing that is not so") {
    std::mt19937_64 random{7};
    for (const u64 count : {1U, 2U, 63U, 65U, 1000U, 16500U, 65536U, 65601U, 100003U}) {
      for (const u64 one_in : {1U, 2U, 3000U}) {
        INFO(count, " elements, one in ", one_in);
        std::vector<bool> is_wrong(count);
        const u64 gap = random() % count;
        for (u64 i = 0; i < count; ++i)
          is_wrong[i] = (i < gap || i > gap + count / 5) && random() % one_in == 0;
        is_wrong[random() % count] = true;
        check_truthful(is_wrong);
      }
    }
  }

  TEST_CASE("a long range is sampled, unless every wrong element is accounted for") {
    std::vector<bool> is_wrong(128000);
    is_wrong.front() = is_wrong[2300] = is_wrong.back() = true;
    CHECK(damage_of(is_wrong).map == "11" + std::string(61, '.') + "1");
    std::fill_n(is_wrong.begin(), 4000, true);
    CHECK(damage_of(is_wrong).map == "hh" + std::string(61, '?') + "a");
  }

  TEST_CASE("of many ranks a failure keeps 16, and among them the one that differs") {
    constexpr u32 ranks = 40;
    const Simulation simulation{{Collective::all_gather, Dtype::int32, Op::sum, 10}, ranks, 3};
    simulation.run();
    for (u32 rank = 0; rank < ranks; ++rank) simulation.set(rank, 5, ~simulation.get(rank, 5));
    simulation.set(33, 7, ~simulation.get(33, 7));
    const Failure failure = simulation.judge().at(0);
    CHECK(failure.seen_by.size() == ranks);
    REQUIRE(failure.damage.size() == 16);
    CHECK(failure.damage.front().map == "#");
    CHECK(failure.damage.back().rank == 33);
    CHECK(failure.damage.back().count == 400);
    CHECK(failure.damage.back().map == "#.#");
  }
}

}  // namespace
}  // namespace dtest::testing
