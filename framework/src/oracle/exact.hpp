// The `exact` pattern. Every partial result is representable in any order, and neither an input nor the
// result costs more with more ranks. docs/oracle.md gives the reasoning.
//
// A rule computes in `Word`: 32 bits for elements of up to 4 bytes, else 64. The code has no branches
// on the data, so that host loops over it vectorise.
#pragma once

#include "oracle/site.hpp"

namespace dtest::oracle {

template <class Word>
DTEST_HD inline Word negated_if(u32 negative, Word value) {
  return (value ^ (Word{0} - negative)) + negative;
}

/// value << bits. GCC vectorises no 64-bit shift by a count that it can narrow to 32 bits.
template <class Word>
DTEST_HD inline Word raised(Word value, u32 bits) {
  if constexpr (sizeof(Word) == 4) {
    return value << bits;
  } else {
    const u32 power = 1U << (bits & 31);
    return value * pick<Word>(bits < 32, power, Word{power} << 32);
  }
}

/// The element that holds `whole` (in two's complement) times 2^exponent, which must be representable.
template <class Word, bool Float>
DTEST_HD inline Word compose(const Format& format, Word whole, int exponent) {
  if constexpr (!Float) {
    return whole & static_cast<Word>(format.mask());
  } else if constexpr (sizeof(Word) == 4) {
    const auto bits = pun<u32>(static_cast<float>(static_cast<std::int32_t>(whole)));
    const u32 scaled = ((bits & 0x7fffffff) >> (23 - format.mantissa)) +
                       (static_cast<u32>(exponent + format.bias - 127) << format.mantissa);
    return (scaled | ((bits >> 31) << (format.width() - 1))) & (whole == 0 ? 0U : ~0U);
  } else {
    // In two halves, as AVX2 cannot convert 64-bit integers.
    const double value = static_cast<double>(static_cast<std::int32_t>(whole >> 27)) * 0x1p27 +
                         static_cast<double>(static_cast<std::int32_t>(whole & 0x7ffffff));
    return (pun<u64>(value) + (static_cast<u64>(exponent) << 52)) & (whole == 0 ? u64{0} : ~u64{0});
  }
}

DTEST_HD inline int exponent_from(const Recipe& recipe, u32 sixteen_bits) {
  return recipe.exponent_low + static_cast<int>((sixteen_bits * recipe.exponent_span) >> 16);
}

/// A rank's scalar in the exact pattern: for premulsum a signed power of two, which is never 1 on rank 0.
struct ExactScalar {
  u32 negative;
  int log2;

  DTEST_HD ExactScalar(const Recipe& recipe, u32 rank, bool is_float)
      : negative((mix32(recipe.key1 + rank) >> 31) & recipe.signs & recipe.premul),
        log2((1 - static_cast<int>(is_float ? rank % 3 : rank % 2)) * static_cast<int>(recipe.premul)) {}
};

/// Completes a construction that has `input` and `result`.
template <class Construction>
struct ExactRule : Construction {
  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    return Expectation::exactly(Construction::result(recipe, site));
  }
  DTEST_HD static auto poison(const Recipe& recipe, const Site& site) {
    return poison_for(recipe.format, Construction::result(recipe, site));
  }
};

/// The result is drawn first. The other contributors hold differences of random steps, whose sum
/// telescopes, and the lead rank holds what is left.
template <class Word, bool Float>
struct Sums {
  struct Total {
    Word magnitude;
    u32 negative;
    int exponent;
  };

  DTEST_HD static Total total(const Recipe& recipe, const Site& site) {
    const Word all = low_bits<Word>(recipe.digits);
    const Word quarter = (all >> 2) + 1;
    const u32 extra = site.draw(0);
    const u32 negative = (extra >> 31) & recipe.signs;
    // With mixed signs the total stays within the middle two quarters, which leaves room on either side.
    const Word one_sign = Word{0} - recipe.one_sign;
    Word value = site.draw<Word>(1) & (all >> (1 - recipe.one_sign));
    value += pick<Word>((value & one_sign) < quarter, quarter, 0);
    if constexpr (!Float) value = pick<Word>(value < recipe.least_total, all + negative, value);
    return {value, negative, exponent_from(recipe, extra & 0xffff)};
  }

  /// Odd and even by turns, so that no difference is 0.
  DTEST_HD static Word step(const Recipe& recipe, const Site& site, u32 position) {
    return (site.draw<Word>(2 + position) & ((Word{2} << recipe.step_digits) - 2)) | (position & 1);
  }

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    const Total sum = total(recipe, site);
    const u32 position = site.position(recipe, rank);
    const u32 last = recipe.contributors - 1;
    const Word lift = Word{recipe.one_sign} << (recipe.step_digits + 1);
    Word value = step(recipe, site, position) - step(recipe, site, pick(position == 0, last, position - 1)) +
                 pick<Word>(Word{position} == 0, sum.magnitude - last * lift, lift);
    value = pick<Word>(position <= last, value, 0);

    const ExactScalar scalar{recipe, rank, Float};
    value = negated_if(sum.negative ^ scalar.negative, value);
    if constexpr (!Float) value <<= recipe.premul - static_cast<u32>(scalar.log2);
    return compose<Word, Float>(recipe.format, value, sum.exponent - scalar.log2);
  }

  DTEST_HD static Word result(const Recipe& recipe, const Site& site) {
    const Total sum = total(recipe, site);
    Word value = negated_if(sum.negative, sum.magnitude);
    if constexpr (!Float) value <<= recipe.premul;
    return compose<Word, Float>(recipe.format, value, sum.exponent - recipe.result_shift);
  }
};

/// The first two positions share the digits between them. The rest hold 1 or 2, with a sign.
template <class Word, bool Float>
struct Products {
  struct Factors {
    Word first, second;
    u32 doublings;
    u32 signs;  ///< Bit 0: the first factor. Bit 1: the second. Bit 2: each of the rest.
    int exponent;
  };

  DTEST_HD static Factors factors(const Recipe& recipe, const Site& site) {
    const u32 extra = site.draw(0);
    const u32 second_digits = ((extra & 0x3f) * recipe.second_digits) >> 6;
    const u32 doublings = (((extra >> 6) & 0x7f) * (recipe.doublings + 1)) >> 7;
    const Word top = raised<Word>(1, recipe.digits - second_digits - (Float ? 0 : doublings) - 1);
    const Word first = site.draw<Word>(1) & (2 * top - 1);
    return {pick<Word>(first < 2, top, first),
            (site.draw<Word>(2) & (raised<Word>(1, second_digits) - 1)) | 1, doublings,
            (extra >> 13) & (7 * recipe.signs), exponent_from(recipe, extra >> 16)};
  }

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    const Factors f = factors(recipe, site);
    const u32 position = site.position(recipe, rank);
    const Word rest = position < 2 + f.doublings ? 2 : 1;
    const Word value = pick(position == 0, f.first, pick(position == 1, f.second, rest));
    const u32 negative = (f.signs >> (position < 2 ? position : 2)) & 1;
    return compose<Word, Float>(recipe.format, negated_if(negative, value), position == 0 ? f.exponent : 0);
  }

  DTEST_HD static Word result(const Recipe& recipe, const Site& site) {
    const Factors f = factors(recipe, site);
    const u32 others = ((f.signs >> 1) ^ ((f.signs >> 2) & recipe.ranks)) & (recipe.ranks > 1 ? 1U : 0U);
    const Word value = raised<Word>(f.first * f.second, Float ? 0 : f.doublings);
    return compose<Word, Float>(recipe.format, negated_if((f.signs ^ others) & 1, value),
                                f.exponent + static_cast<int>(f.doublings));
  }
};

/// Min and max. Values are numbered from worst to best. The lead rank wins; the others are behind it by
/// gaps of every size, so that a comparison has to look at every bit.
template <class Word, bool Float>
struct Extremes {
  DTEST_HD static Word normals(const Format& format) {
    return static_cast<Word>(format.largest - format.smallest_normal() + 1);
  }
  DTEST_HD static Word best(const Format& format) {
    return Float ? 2 * normals(format) - 1 : static_cast<Word>(format.mask());
  }

  DTEST_HD static Word numbered(const Recipe& recipe, Word number) {
    const Format& format = recipe.format;
    const auto sign = static_cast<Word>(format.sign_bit());
    // Min counts from the other end.
    const Word flip = Word{0} - recipe.descending;
    const Word ascending = (number ^ flip) + ((best(format) + 1) & flip);
    if constexpr (Float) {
      const auto largest = static_cast<Word>(format.largest);
      return ascending < normals(format) ? (largest - ascending) | sign
                                         : largest - (best(format) - ascending);
    } else {
      return ascending ^ (sign * recipe.signs);
    }
  }

  DTEST_HD static Word winner(const Recipe& recipe, const Site& site) {
    Word number = site.draw<Word>(1) & static_cast<Word>(recipe.format.mask());
    if constexpr (Float) number -= number > best(recipe.format) ? normals(recipe.format) : 0;
    return number | Word{number == 0};
  }

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    const Word won = winner(recipe, site);
    const u32 position = site.position(recipe, rank);
    const u32 extra = site.draw(0);
    const Word closeness = (extra >> 31) * (extra & (recipe.format.width() - 1));
    Word gap = (site.draw<Word>(2 + position) & static_cast<Word>(recipe.format.mask())) >> closeness;
    gap = pick<Word>(gap < won, gap, gap & (won - 1));
    return numbered(recipe, pick<Word>(position == 0, won, won - 1 - gap));
  }

  DTEST_HD static Word result(const Recipe& recipe, const Site& site) {
    return numbered(recipe, winner(recipe, site));
  }
};

template <class Word, bool Float>
using SumRule = ExactRule<Sums<Word, Float>>;
template <class Word, bool Float>
using ProductRule = ExactRule<Products<Word, Float>>;
template <class Word, bool Float>
using ExtremeRule = ExactRule<Extremes<Word, Float>>;

/// The integer average of a 64-bit `sum` (sign-extended if signed), rounded toward zero.
DTEST_HD inline u64 divided(const Recipe& recipe, u64 sum) {
  const u32 negative = static_cast<u32>(sum >> 63) & recipe.signs;
  return negated_if(negative, negated_if(negative, sum) / recipe.ranks) & recipe.format.mask();
}

/// Admits the exact `sum` times 1/n and times 1/n as rounded, with rounding errors on terms whose
/// magnitudes add up to `weight`.
DTEST_HD inline Expectation scaled_sum(const Recipe& recipe, double sum, double weight, double underflow) {
  const double spread = (recipe.scale_high - recipe.scale_low) / 2;
  return Expectation::within(
      sum * (recipe.scale_low + spread),
      magnitude(sum) * spread + weight * (recipe.scale_high * recipe.rounding) + underflow);
}

/// The averages that do more than shift an exponent, over the inputs of a sum.
template <class Word, bool Float>
struct AverageRule {
  using Sum = SumRule<Word, Float>;

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    return Sum::input(recipe, site, rank);
  }

  DTEST_HD static Expectation of_sum(const Recipe& recipe, u64 sum) {
    if constexpr (Float) {
      // The magnitudes add up to at most twice the sum. Doubling last cannot overflow.
      const double value = decode_float(recipe.format, sum);
      Expectation bound = scaled_sum(recipe, value, magnitude(value), 0);
      bound.radius += magnitude(value) * (recipe.scale_high * recipe.rounding);
      return bound;
    } else {
      return Expectation::exactly(divided(recipe, extend(recipe.format, sum)));
    }
  }

  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    return of_sum(recipe, Sum::result(recipe, site));
  }

  DTEST_HD static Word poison(const Recipe& recipe, const Site& site) {
    return static_cast<Word>(Float ? recipe.format.nan()
                                   : poison_for(recipe.format, expect(recipe, site).bits));
  }
};

}  // namespace dtest::oracle
