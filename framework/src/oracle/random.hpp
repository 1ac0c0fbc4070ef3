// The `random` pattern: realistic values. Integers never overflow and are compared exactly; float
// arithmetic is judged by a bound that holds for any order of combining.
//
// The steps branch only on the type, so that the host can take each for many elements at once.
#pragma once

#include <type_traits>

#include "oracle/exact.hpp"

namespace dtest::oracle {

template <class Word, bool Float>
struct RandomRule {
  /// Integers are sign-extended, and wrap.
  using Number = std::conditional_t<Float, double, Word>;

  /// A sum or product in the making.
  struct Total {
    Number value;
    double weight;  ///< Floats: the sum of the terms' magnitudes.

    DTEST_HD static Total start(const Recipe& recipe) {
      return {static_cast<Number>(recipe.op == Op::prod), 0};
    }

    [[nodiscard]] DTEST_HD Total with(bool multiplies, Number next) const {
      if constexpr (Float) {
        return {either(multiplies, value * next, value + next), weight + magnitude(next)};
      } else {
        return {pick(multiplies, value * next, value + next), weight};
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
            pick(recipe.op == Op::avg, divided(recipe, value), value & static_cast<Word>(format.mask())));
      }
    }
  };

  DTEST_HD static Number scalar(const Recipe& recipe, u32 rank) {
    const u32 bits = mix32(recipe.key1 + rank);
    if constexpr (Float) {
      const double size = 0.5 + bits * 0x1p-32 / 1.1;
      const auto signed_size = pun<double>(pun<u64>(size) | (u64{bits} << 63));
      return decode_float(recipe.format, encode_float(recipe.format, signed_size));
    } else {
      return negated_if<Word>(bits & recipe.signs, 2 + (bits >> 1) % (largest_integer_scalar - 1));
    }
  }

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    return input(recipe, site, rank, identity(recipe));
  }

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank, Word idle) {
    const u32 position = site.position(recipe, rank);
    return pick(position < recipe.contributors, contribution(recipe, site, position), idle);
  }

  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    return compares(recipe) ? extreme(recipe, site) : arithmetic(recipe, site);
  }

  DTEST_HD static u64 poison(const Recipe& recipe, const Site& site) {
    return Float ? recipe.format.nan() : poison_for(recipe.format, expect(recipe, site).bits);
  }

  DTEST_HD static bool compares(const Recipe& recipe) { return recipe.op == Op::min || recipe.op == Op::max; }

  DTEST_HD static Word identity(const Recipe& recipe) {
    const Format& format = recipe.format;
    if (recipe.op == Op::prod) return static_cast<Word>(encode(format, 1));
    if (recipe.op == Op::min) return static_cast<Word>(format.largest);
    if (recipe.op != Op::max || !format.is_signed) return 0;
    return static_cast<Word>(format.sign_bit() | (Float ? format.largest : 0));
  }

  /// What the rank at `position` holds, as a number in a sum or product.
  DTEST_HD static Number term(const Recipe& recipe, const Site& site, u32 position) {
    const Word bits = site.draw<Word>(position);
    if constexpr (Float) {
      return static_cast<double>(pun<Real>(real_from(recipe, bits)));
    } else {
      // Min and max have no use for `step_digits`, and leave it at 0.
      const Word size = bits >> ((word_bits - recipe.step_digits) & (word_bits - 1));
      return negated_if<Word>(static_cast<u32>(bits) & recipe.signs, size == 0 ? 1 : size);
    }
  }

  /// What the rank at `position` holds, as an element.
  DTEST_HD static Word contribution(const Recipe& recipe, const Site& site, u32 position) {
    const Format& format = recipe.format;
    const Word bits = site.draw<Word>(position);
    if constexpr (Float) {
      const Word real = real_from(recipe, bits);
      if (format.bytes == sizeof(Word)) return real;
      return ((real << 1) >> (24 - format.mantissa)) +
             factor_bits<Word>(format, format.bias - 127, real >> (word_bits - 1));
    } else {
      return pick(compares(recipe), bits, term(recipe, site, position)) & static_cast<Word>(format.mask());
    }
  }

  /// The one that wins a min or max.
  DTEST_HD static Word better(const Recipe& recipe, Word best, Word next) {
    const Word flip = Word{0} - recipe.descending;
    return (ordered(recipe, next) ^ flip) > (ordered(recipe, best) ^ flip) ? next : best;
  }

 private:
  using Real = std::conditional_t<sizeof(Word) == 8, double, float>;
  static constexpr u32 word_bits = 8 * sizeof(Word);

  /// The bits of a Real that is also a normal number of the element's type.
  DTEST_HD static Word real_from(const Recipe& recipe, Word bits) {
    constexpr u32 mantissa = sizeof(Word) == 8 ? 52 : 23;
    constexpr int bias = sizeof(Word) == 8 ? 1023 : 127;
    const auto power = [](int exponent) { return static_cast<Word>(exponent + bias) << mantissa; };
    Real unit = 0;
    if constexpr (sizeof(Word) == 8) {
      unit = to_double(bits >> 11) * 0x1p-53;
    } else {
      unit = static_cast<float>(static_cast<std::int32_t>(bits >> 3)) * 0x1p-29F;
    }
    const int exponent = recipe.exponent_low + 1 - static_cast<int>((static_cast<u32>(bits) >> 1) & 3);
    const Word size = pick(recipe.op == Op::prod, pun<Word>(Real{0.75} + static_cast<Real>(0.58) * unit),
                           pun<Word>(unit * pun<Real>(power(exponent)))) &
                      (~Word{0} << (mantissa - recipe.format.mantissa));
    const Word least = power(recipe.format.min_exponent());
    return (size < least ? least : size) | bits << (word_bits - 1);
  }

  /// Bits that compare as unsigned numbers the way their values do.
  DTEST_HD static Word ordered(const Recipe& recipe, Word bits) {
    const Word sign = static_cast<Word>(recipe.format.sign_bit()) * recipe.signs;
    return bits ^ sign ^ (Float && (bits & sign) != 0 ? sign - 1 : 0);
  }

  DTEST_HD static Expectation extreme(const Recipe& recipe, const Site& site) {
    Word best = identity(recipe);
    DTEST_ROLLED
    for (u32 position = 0; position < recipe.contributors; ++position)
      best = better(recipe, best, contribution(recipe, site, position));
    return Expectation::exactly(best);
  }

  DTEST_HD static Expectation arithmetic(const Recipe& recipe, const Site& site) {
    Total total = Total::start(recipe);
    DTEST_ROLLED
    for (u32 position = 0; position < recipe.contributors; ++position) {
      const Number factor = recipe.op == Op::premulsum ? scalar(recipe, site.rank_at(recipe, position)) : 1;
      total = total.with(recipe.op == Op::prod, term(recipe, site, position) * factor);
    }
    return total.expectation(recipe);
  }
};

}  // namespace dtest::oracle
