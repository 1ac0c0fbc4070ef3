// The `random` pattern: realistic values. Integers never overflow and are compared exactly; float
// arithmetic is judged by a bound that holds for any order of combining.
//
// The steps branch only on the type, so that the host can take each for many elements at once.
#pragma once

#include <type_traits>

#include "oracle/exact.hpp"

namespace dtest::oracle {

struct RandomRule {
  /// A sum or product in the making: floats as doubles, integers as 64 bits that wrap.
  template <bool Float>
  struct Total {
    using Number = std::conditional_t<Float, double, u64>;

    Number value;
    double weight;  ///< The sum of the terms' magnitudes.

    DTEST_HD static Total start(const Recipe& recipe) {
      return {static_cast<Number>(recipe.op == Op::prod), 0};
    }

    DTEST_HD static Number scalar(const Recipe& recipe, u32 rank) {
      const u32 bits = mix32(recipe.key1 + rank);
      if constexpr (Float) {
        const double size = 0.5 + bits * 0x1p-32 / 1.1;
        const auto signed_size = pun<double>(pun<u64>(size) | (u64{bits} << 63));
        return decode_float(recipe.format, encode_float(recipe.format, signed_size));
      } else {
        return negated_if<u64>(bits & recipe.signs, 2 + (bits >> 1) % (largest_integer_scalar - 1));
      }
    }

    [[nodiscard]] DTEST_HD Total with(const Recipe& recipe, u64 bits, Number factor) const {
      if constexpr (Float) {
        const double term = decode_float(recipe.format, bits) * factor;
        return {either(recipe.op == Op::prod, value * term, value + term), weight + magnitude(term)};
      } else {
        const u64 sign = recipe.format.sign_bit() * recipe.signs;
        const u64 term = ((bits ^ sign) - sign) * factor;
        return {pick(recipe.op == Op::prod, value * term, value + term), weight};
      }
    }

    [[nodiscard]] DTEST_HD Expectation expectation(const Recipe& recipe) const {
      const Format& format = recipe.format;
      if constexpr (Float) {
        // Scaling a term can round it to a subnormal. No term comes near those of the wider types.
        const bool can_underflow = recipe.op != Op::sum && format.bias < 127;
        const double last_place =
            either(can_underflow, power_of_two(format.min_exponent() - static_cast<int>(format.mantissa)), 0);
        const Expectation sum = scaled_sum(recipe, value, weight, recipe.contributors * last_place);
        const bool product = recipe.op == Op::prod;
        return Expectation::within(either(product, value, sum.center),
                                   either(product, magnitude(value) * recipe.rounding, sum.radius));
      } else {
        return Expectation::exactly(
            pick(recipe.op == Op::avg, divided(recipe, value), value & format.mask()));
      }
    }
  };

  DTEST_HD static double scalar(const Recipe& recipe, u32 rank) {
    if (recipe.format.is_float) return Total<true>::scalar(recipe, rank);
    return static_cast<double>(static_cast<std::int64_t>(Total<false>::scalar(recipe, rank)));
  }

  DTEST_HD static u64 input(const Recipe& recipe, const Site& site, u32 rank) {
    return input(recipe, site, rank, identity(recipe));
  }

  DTEST_HD static u64 input(const Recipe& recipe, const Site& site, u32 rank, u64 idle) {
    const u32 position = site.position(recipe, rank);
    return pick(position < recipe.contributors, contribution(recipe, site, position), idle);
  }

  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    if (recipe.op == Op::min || recipe.op == Op::max) return extreme(recipe, site);
    return recipe.format.is_float ? arithmetic<true>(recipe, site) : arithmetic<false>(recipe, site);
  }

  DTEST_HD static u64 poison(const Recipe& recipe, const Site& site) {
    return recipe.format.is_float ? recipe.format.nan()
                                  : poison_for(recipe.format, expect(recipe, site).bits);
  }

  DTEST_HD static u64 identity(const Recipe& recipe) {
    const Format& format = recipe.format;
    if (recipe.op == Op::prod) return encode(format, 1);
    if (recipe.op == Op::min) return format.largest;
    if (recipe.op != Op::max || !format.is_signed) return 0;
    return format.sign_bit() | (format.is_float ? format.largest : 0);
  }

  DTEST_HD static u64 contribution(const Recipe& recipe, const Site& site, u32 position) {
    const Format& format = recipe.format;
    const u64 bits = site.draw<u64>(position);
    const u32 negative = static_cast<u32>(bits) & recipe.signs;
    if (format.is_float) {
      const double unit = to_double(bits >> 11) * 0x1p-53;
      const int exponent = recipe.exponent_low + 1 - static_cast<int>((static_cast<u32>(bits) >> 1) & 3);
      const u64 size = encode_float(
          format, either(recipe.op == Op::prod, 0.75 + 0.58 * unit, unit * power_of_two(exponent)));
      return (size < format.smallest_normal() ? format.smallest_normal() : size) |
             (format.sign_bit() & (u64{0} - negative));
    }
    // Min and max take any bits, and have no use for `step_digits`.
    const u64 size = bits >> ((64 - recipe.step_digits) & 63);
    const bool compares = recipe.op == Op::min || recipe.op == Op::max;
    return pick(compares, bits, negated_if(negative, size == 0 ? 1 : size)) & format.mask();
  }

  /// The one that wins a min or max.
  template <class Word>
  DTEST_HD static Word better(const Recipe& recipe, Word best, Word next) {
    const Word flip = Word{0} - recipe.descending;
    return (ordered(recipe, next) ^ flip) > (ordered(recipe, best) ^ flip) ? next : best;
  }

 private:
  /// Bits that compare as unsigned numbers the way their values do.
  template <class Word>
  DTEST_HD static Word ordered(const Recipe& recipe, Word bits) {
    const Word sign = static_cast<Word>(recipe.format.sign_bit()) * recipe.signs;
    const Word rest = recipe.format.is_float ? sign - 1 : 0;
    return bits ^ sign ^ ((bits & sign) != 0 ? rest : 0);
  }

  DTEST_HD static Expectation extreme(const Recipe& recipe, const Site& site) {
    u64 best = contribution(recipe, site, 0);
    for (u32 position = 1; position < recipe.contributors; ++position)
      best = better(recipe, best, contribution(recipe, site, position));
    return Expectation::exactly(best);
  }

  template <bool Float>
  DTEST_HD static Expectation arithmetic(const Recipe& recipe, const Site& site) {
    auto total = Total<Float>::start(recipe);
    for (u32 position = 0; position < recipe.contributors; ++position) {
      total = total.with(
          recipe, contribution(recipe, site, position),
          recipe.op == Op::premulsum ? Total<Float>::scalar(recipe, site.rank_at(recipe, position)) : 1);
    }
    return total.expectation(recipe);
  }
};

}  // namespace dtest::oracle
