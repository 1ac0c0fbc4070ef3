#include <rapidcheck.h>

#include <algorithm>
#include <set>

#include "oracle/diagnosis/diagnosis.hpp"
#include "reference.hpp"
#include "support.hpp"
#include "util/hash.hpp"

namespace dtest::testing {
namespace {

/// Where a narrow type runs out of room, and the ends.
constexpr std::array edge_ranks{1,  2,  3,   4,   5,   7,   8,   9,    17,   32,   63,
                                64, 65, 127, 128, 129, 255, 257, 1023, 1024, 4095, 4096};

/// For each type and op: `property(recipe, seed)` at the edges from `least` ranks, and at random rank counts.
template <class Property>
void for_all(Pattern pattern, int least, Property property) {
  each_reduction([&](Dtype dtype, Op op) {
    const auto holds = [&](int ranks, u64 seed) {
      return ranks < least || oracle::why_untestable(dtype, op, ranks, pattern) ||
             property(oracle::make_recipe(dtype, op, pattern, ranks, seed, {true, true}), seed);
    };
    INFO(describe(AllReduce{dtype, op, 0}), " with pattern ", name(pattern));
    for (const int ranks : edge_ranks)
      CHECK_MESSAGE(holds(ranks, static_cast<u64>(ranks)), "at ", ranks, " ranks");

    rc::detail::TestParams parameters;
    parameters.seed = hash_text(describe(AllReduce{dtype, op, 0}));
    parameters.maxSuccess = 8;
    const auto result = rc::detail::checkTestable(
        [&] {
          const int limit = 1 << *rc::gen::resize(100, rc::gen::inRange(2, 13));
          RC_ASSERT(holds(*rc::gen::resize(100, rc::gen::inRange(1, limit + 1)), *rc::gen::arbitrary<u64>()));
        },
        rc::detail::TestMetadata{}, parameters);
    std::ostringstream account;
    rc::detail::printResultMessage(result, account);
    CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), account.str());
  });
}

bool any_tree_passes(const oracle::Recipe& recipe, u64 seed, bool must_be_exact) {
  Reference reference{recipe, seed};
  const u64 first = seed % 2 == 0 ? 0 : mix64(seed) >> 28;  // also beyond 2^32
  for (u64 index = first; index < first + 2 + 1024 / recipe.ranks; ++index) {
    const oracle::Expectation expected = oracle::expected_at(recipe, index);
    const u64 poison = oracle::poison_at(recipe, index);
    if (!expected.accepts(recipe.format, reference.reduce(index))) return false;
    if (poison == 0 || expected.accepts(recipe.format, poison)) return false;
  }
  return !must_be_exact || reference.stayed_exact();
}

/// docs/internals/methods.md gives these counts.
u64 count_that_shows_every_rank(const oracle::Recipe& recipe) {
  const bool certain = recipe.rule == oracle::Rule::sum || recipe.rule == oracle::Rule::extreme;
  return u64{recipe.ranks} * (certain ? 3 : 64);
}

bool dropping_fails(const oracle::Recipe& recipe, u64 seed, u32 dropped) {
  Reference reference{recipe, seed};
  for (u64 index = 0; index < count_that_shows_every_rank(recipe); ++index) {
    // Looking at fewer elements can only make this harder, and makes it quick.
    if (oracle::Site{recipe, index}.position(recipe, dropped) >= std::min(recipe.contributors, 8U)) continue;
    if (!oracle::expected_at(recipe, index).accepts(recipe.format, reference.reduce(index, dropped)))
      return true;
  }
  return false;
}

bool dropping_any_rank_fails(const oracle::Recipe& recipe, u64 seed) {
  if (recipe.ranks > 17) return dropping_fails(recipe, seed, static_cast<u32>(mix64(seed) % recipe.ranks));
  for (u32 rank = 0; rank < recipe.ranks; ++rank) {
    if (!dropping_fails(recipe, seed, rank)) return false;
  }
  return true;
}

TEST_SUITE("oracle") {
  TEST_CASE("every tree passes the exact pattern, and no partial result is rounded") {
    for_all(Pattern::exact, 1,
            [](const auto& recipe, u64 seed) { return any_tree_passes(recipe, seed, !recipe.bounded()); });
  }

  TEST_CASE("every tree passes the random pattern, and no integer overflows") {
    for_all(Pattern::random, 1, [](const auto& recipe, u64 seed) {
      return any_tree_passes(recipe, seed, !recipe.format.is_float);
    });
  }

  TEST_CASE("every tree passes the special pattern, and no integer overflows") {
    for_all(Pattern::special, 1, [](const auto& recipe, u64 seed) {
      return any_tree_passes(recipe, seed, !recipe.format.is_float);
    });
  }

  TEST_CASE("every tree passes the sentinels pattern, and no integer overflows") {
    for_all(Pattern::sentinels, 1, [](const auto& recipe, u64 seed) {
      return any_tree_passes(recipe, seed, !recipe.format.is_float);
    });
  }

  TEST_CASE("dropping any one rank fails") {
    for_all(Pattern::exact, 2, dropping_any_rank_fails);
    for_all(Pattern::random, 2, dropping_any_rank_fails);
  }

  TEST_CASE("every rank leads within 3n elements") {
    for (int ranks = 1; ranks <= 4096; ranks += 1 + ranks / 64) {
      const auto recipe =
          oracle::make_recipe(Dtype::int8, Op::max, Pattern::exact, ranks, static_cast<u64>(ranks));
      std::vector<bool> led(recipe.ranks);
      for (u64 index = 0; index < u64{3} * recipe.ranks; ++index)
        led[oracle::Site{recipe, index}.rank_at(recipe, 0)] = true;
      CHECK_MESSAGE(std::ranges::count(led, true) == ranks, "at ", ranks, " ranks");
    }
  }

  TEST_CASE("the two ways to find the lead agree") {
    for (const int ranks : {1, 2, 3, 7, 1000, 4096, 65'535, 65'536}) {
      auto recipe = oracle::make_recipe(Dtype::int32, Op::sum, Pattern::exact, ranks, 1);
      int wrong = 0;
      // The two ends of each of the 65,536 stretches that share a lead.
      for (u32 end = 0; end < 2 * 65'536; ++end) {
        recipe.key2 = (end / 2 << 16) + end % 2 * 0xffff;
        const oracle::Site site{recipe, u64{0}};
        for (const u32 position : {0U, 1U, recipe.ranks - 1})
          wrong += (site.unless_led_by(recipe, site.rank_at(recipe, position)) == 0) ==
                           (position % recipe.ranks == 0)
                       ? 0
                       : 1;
      }
      CHECK_MESSAGE(wrong == 0, "at ", ranks, " ranks");
    }
  }

  TEST_CASE("exact inputs and results use every bit both ways") {
    each_reduction([](Dtype dtype, Op op) {
      for (const int ranks : {1, 8, 4096}) {
        if (op == Op::avg || op == Op::premulsum) continue;  // their inputs are those of a sum
        const auto recipe = oracle::make_recipe(dtype, op, Pattern::exact, ranks, 7);
        std::array<u64, 4> seen{};
        for (u64 index = 0; index < 2000; ++index) {
          const u64 input = oracle::input_at(recipe, oracle::Site{recipe, index}.rank_at(recipe, 0), index);
          const u64 result = oracle::expected_at(recipe, index).bits;
          seen = {seen[0] | input, seen[1] | ~input, seen[2] | result, seen[3] | ~result};
        }
        INFO(describe(AllReduce{dtype, op, 0}), " at ", ranks, " ranks");
        for (const u64 bits : seen) CHECK((bits & recipe.format.mask()) == recipe.format.mask());
      }
    });
  }

  TEST_CASE("the data repeats neither in tiles nor between keys") {
    const auto recipe = oracle::make_recipe(Dtype::uint64, Op::sum, Pattern::exact, 8, 1);
    const auto other = oracle::make_recipe(Dtype::uint64, Op::sum, Pattern::exact, 8, 2);
    std::set<u64> results{oracle::expected_at(recipe, 0).bits, oracle::expected_at(other, 0).bits};
    for (int power = 0; power < 40; ++power)
      results.insert(oracle::expected_at(recipe, u64{1} << power).bits);
    CHECK(results.size() == 42);
  }

  TEST_CASE("in a wide sum, every rank's value differs from the others' and from element to element") {
    for (const Dtype dtype : {Dtype::int32, Dtype::uint32, Dtype::float32, Dtype::int64, Dtype::float64}) {
      for (const int ranks : {3, 8, 64}) {
        const auto recipe = oracle::make_recipe(dtype, Op::sum, Pattern::exact, ranks, 11);
        std::set<u64> values;
        for (u64 index = 0; index < 3072 / recipe.ranks; ++index) {
          for (u32 rank = 0; rank < recipe.ranks; ++rank)
            values.insert(oracle::input_at(recipe, rank, index));
        }
        CHECK_MESSAGE(values.size() >= 3066, name(dtype), " at ", ranks, " ranks");
      }
    }
  }

  TEST_CASE("in a narrow sum, every rank matters in every element, and varies and leads in every lane") {
    for (const auto& [dtype, most] :
         {std::pair{Dtype::int8, 16}, {Dtype::uint8, 16}, {Dtype::float16, 64}, {Dtype::bfloat16, 32}}) {
      for (const int ranks : {2, 3, 8, most - 1, most}) {
        const auto recipe = oracle::make_recipe(dtype, Op::sum, Pattern::exact, ranks, 11);
        INFO(name(dtype), " at ", ranks, " ranks");
        for (u64 lane = 0; lane < 4; ++lane) {
          for (u32 rank = 0; rank < recipe.ranks; ++rank) {
            // As a share of the total, so that neither the sign nor the exponent counts.
            std::set<int> shares;
            bool vanishes = false;
            for (u64 index = lane; index < 64 * recipe.ranks + 512; index += 4) {
              const double own = oracle::value_of(recipe.format, oracle::input_at(recipe, rank, index));
              vanishes |= own == 0;
              shares.insert(static_cast<int>(std::floor(
                  256 * own / oracle::value_of(recipe.format, oracle::expected_at(recipe, index)))));
            }
            REQUIRE_FALSE(vanishes);
            REQUIRE(shares.size() >= 8);
            REQUIRE(*shares.rbegin() >= 128);
          }
        }
      }
    }
  }

  TEST_CASE("each lane of a narrow sum takes every exponent, and differs from the next") {
    for (const Dtype dtype : {Dtype::float8_e4m3, Dtype::float8_e5m2, Dtype::float16, Dtype::bfloat16}) {
      const auto recipe = oracle::make_recipe(dtype, Op::sum, Pattern::exact, 4, 3);
      const Format& format = recipe.format;
      for (u64 lane = 0; lane < 4; ++lane) {
        std::set<u64> exponents;
        int like_next = 0;
        for (u64 index = lane; index < 40'000; index += 4) {
          const u64 bits = oracle::expected_at(recipe, index).bits;
          exponents.insert((bits & ~format.sign_bit()) >> format.mantissa);
          like_next += bits == oracle::expected_at(recipe, index + 1).bits ? 1 : 0;
        }
        // A total lies in one of two binades.
        CHECK_MESSAGE(exponents.size() == recipe.exponent_span + 1, name(dtype));
        CHECK_MESSAGE(like_next < (format.bytes == 1 ? 150 : 5), name(dtype));
      }
    }
  }

  TEST_CASE("moved floats are normal numbers, and take every such value") {
    for (const Dtype dtype : {Dtype::float8_e4m3, Dtype::float8_e5m2, Dtype::float16, Dtype::bfloat16}) {
      const auto recipe = oracle::make_move_recipe(dtype, Pattern::exact, 4, 3);
      const Format& format = recipe.format;
      std::set<u64> sizes;
      for (u64 index = 0; index < 600'000 / (format.bytes == 1 ? 100 : 1); ++index)
        sizes.insert(oracle::input_at(recipe, 1, index) & ~format.sign_bit());
      CHECK(*sizes.begin() == format.smallest_normal());
      CHECK(*sizes.rbegin() == format.largest);
      CHECK(sizes.size() == format.largest - format.smallest_normal() + 1);
    }
  }

  TEST_CASE("an average is skipped exactly where it can be 0 for any input") {
    for (const auto& [dtype, first] :
         {std::pair{Dtype::int8, 129}, {Dtype::uint8, 256}, {Dtype::float8_e4m3, 1024}}) {
      CHECK_FALSE(oracle::why_untestable(dtype, Op::avg, first - 1));
      CHECK(oracle::why_untestable(dtype, Op::avg, first));
      CHECK_FALSE(oracle::why_untestable(dtype, Op::sum, first));
    }
  }

  TEST_CASE("an average's bound is tight enough to refuse the sum, 0 and the wrong divisor") {
    for (const Dtype dtype : {Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
      const auto recipe = oracle::make_recipe(dtype, Op::avg, Pattern::exact, 7, 3);
      for (u64 index = 0; index < 500; ++index) {
        const auto expected = oracle::expected_at(recipe, index);
        for (const double factor : {7.0, 0.0, 7.0 / 8}) {
          REQUIRE_FALSE(
              expected.accepts(recipe.format, encode_float(recipe.format, expected.center * factor)));
        }
      }
    }
  }
}

}  // namespace
}  // namespace dtest::testing
