// The `random` pattern: realistic values. Integers never overflow and are compared exactly; float
// arithmetic is judged by a bound that holds for any order of combining.
#pragma once

#include "oracle/exact.hpp"

namespace dtest::oracle {

struct RandomRule {
  DTEST_HD static double scalar(const Recipe& recipe, u32 rank) {
    const u32 bits = mix32(recipe.key1 + rank);
    const double sign = recipe.format.is_signed && (bits & 1) != 0 ? -1 : 1;
    if (!recipe.format.is_float) return sign * (2 + (bits >> 1) % (largest_integer_scalar - 1));
    return decode_float(recipe.format, encode_float(recipe.format, sign * (0.5 + bits * 0x1p-32 / 1.1)));
  }

  DTEST_HD static u64 input(const Recipe& recipe, const Site& site, u32 rank) {
    const u32 position = site.position(recipe, rank);
    return position < recipe.contributors ? contribution(recipe, site, position) : identity(recipe);
  }

  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    if (recipe.op == Op::min || recipe.op == Op::max) return extreme(recipe, site);
    return recipe.format.is_float ? float_arithmetic(recipe, site) : integer_arithmetic(recipe, site);
  }

  DTEST_HD static u64 poison(const Recipe& recipe, const Site& site) {
    return recipe.format.is_float ? recipe.format.nan()
                                  : poison_for(recipe.format, expect(recipe, site).bits);
  }

 private:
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
    const u32 negative = format.is_signed ? static_cast<u32>(bits & 1) : 0;
    if (format.is_float) {
      const double unit = static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
      const int exponent = recipe.exponent_low + 1 - static_cast<int>((bits >> 1) & 3);
      const u64 size =
          encode_float(format, recipe.op == Op::prod ? 0.75 + 0.58 * unit : unit * power_of_two(exponent));
      return (size < format.smallest_normal() ? format.smallest_normal() : size) |
             (negative * format.sign_bit());
    }
    if (recipe.op == Op::min || recipe.op == Op::max) return bits & format.mask();
    const u64 size = bits >> (64 - recipe.step_digits);
    return negated_if(negative, size == 0 ? 1 : size) & format.mask();
  }

  /// Bits that compare as unsigned numbers the way their values do.
  DTEST_HD static u64 ordered(const Format& format, u64 bits) {
    if (format.is_float && (bits & format.sign_bit()) != 0) return ~bits & format.mask();
    return format.is_signed ? bits ^ format.sign_bit() : bits;
  }

  DTEST_HD static Expectation extreme(const Recipe& recipe, const Site& site) {
    u64 best = contribution(recipe, site, 0);
    for (u32 position = 1; position < recipe.contributors; ++position) {
      const u64 next = contribution(recipe, site, position);
      if ((ordered(recipe.format, next) > ordered(recipe.format, best)) == (recipe.op == Op::max))
        best = next;
    }
    return Expectation::exactly(best);
  }

  DTEST_HD static double factor(const Recipe& recipe, const Site& site, u32 position) {
    return recipe.op == Op::premulsum ? scalar(recipe, site.rank_at(recipe, position)) : 1;
  }

  DTEST_HD static Expectation integer_arithmetic(const Recipe& recipe, const Site& site) {
    u64 result = recipe.op == Op::prod ? 1 : 0;
    for (u32 position = 0; position < recipe.contributors; ++position) {
      const u64 term = extend(recipe.format, contribution(recipe, site, position)) *
                       static_cast<u64>(static_cast<std::int64_t>(factor(recipe, site, position)));
      result = recipe.op == Op::prod ? result * term : result + term;
    }
    return Expectation::exactly(recipe.op == Op::avg ? divided(recipe, result)
                                                     : result & recipe.format.mask());
  }

  DTEST_HD static Expectation float_arithmetic(const Recipe& recipe, const Site& site) {
    double result = recipe.op == Op::prod ? 1 : 0;
    double weight = 0;
    for (u32 position = 0; position < recipe.contributors; ++position) {
      const double term =
          decode_float(recipe.format, contribution(recipe, site, position)) * factor(recipe, site, position);
      result = recipe.op == Op::prod ? result * term : result + term;
      weight += magnitude(term);
    }
    if (recipe.op == Op::prod) return Expectation::within(result, magnitude(result) * recipe.rounding);
    // Scaling a term can round it to a subnormal. No term comes near those of the wider types.
    const Format& format = recipe.format;
    const bool can_underflow = recipe.op != Op::sum && format.bias < 127;
    const double last_place =
        can_underflow ? power_of_two(format.min_exponent() - static_cast<int>(format.mantissa)) : 0;
    return scaled_sum(recipe, result, weight, recipe.contributors * last_place);
  }
};

}  // namespace dtest::oracle
