// The `exact` pattern. Every partial result is representable in any order, and neither an input nor the
// result costs more with more ranks. docs/internals/methods.md gives the reasoning.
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

/// `pick` for doubles.
DTEST_HD inline double either(bool condition, double yes, double no) {
  return pun<double>(pick(condition, pun<u64>(yes), pun<u64>(no)));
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

/// A `whole` number of up to 53 bits and a sign. AVX2 cannot convert 64-bit integers, so each half becomes
/// the mantissa of a large power of two, which is then taken away.
DTEST_HD inline double to_double(u64 whole) {
  const auto high = pun<double>((whole >> 32) ^ 0x4530000080000000ULL);
  const auto low = pun<double>((whole & 0xffffffff) | 0x4330000000000000ULL);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

/// What to add to a float's bits to multiply it by 2^exponent, and by -1 if `negative`.
template <class Word>
DTEST_HD inline Word factor_bits(const Format& format, int exponent, Word negative = 0) {
  return (static_cast<Word>(exponent) << format.mantissa) + (negative << (format.width() - 1));
}

/// The float that holds `whole` (in two's complement, and not 0) times a factor. It must be representable.
template <class Word>
DTEST_HD inline Word scaled(const Format& format, Word whole, Word factor, bool converts_wide = false) {
  if constexpr (sizeof(Word) == 8) {
    return pun<u64>(converts_wide ? static_cast<double>(static_cast<std::int64_t>(whole))
                                  : to_double(whole)) +
           factor;
  } else {
    const auto bits = pun<u32>(static_cast<float>(static_cast<std::int32_t>(whole)));
    if (format.bytes == 4) return bits + factor;
    const u32 size = (bits & 0x7fffffff) >> (23 - format.mantissa);
    return (size + factor_bits<u32>(format, format.bias - 127, bits >> 31) + factor) &
           static_cast<u32>(format.mask());
  }
}

/// The element that holds `whole` (in two's complement, and not 0) times 2^exponent.
template <class Word, bool Float>
DTEST_HD inline Word compose(const Format& format, Word whole, int exponent) {
  return Float ? scaled(format, whole, factor_bits<Word>(format, exponent))
               : whole & static_cast<Word>(format.mask());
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
/// telescopes, and the lead rank holds what is left. Most trials are sums, so one random word serves it all.
template <class Word, bool Float>
struct Sums {
  static constexpr u32 top = 8 * sizeof(Word) - 1;
  static constexpr auto stride = static_cast<Word>(0x9e3779b97f4a7c15ULL >> (63 - top));

  struct Total {
    Word noise;
    Word magnitude;
    Word factor;  ///< Floats: the sign and the exponent, as `factor_bits`. Integers: all ones if negative.
  };

  DTEST_HD static Total total(const Recipe& recipe, const Site& site) {
    const Word all = low_bits<Word>(recipe.digits);
    const Word quarter = (all >> 2) + 1;
    const Word noise = site.seed<Word>();
    // With mixed signs the total stays within the middle two quarters, which leaves room on either side.
    Word value = noise & (all >> (1 - recipe.one_sign));
    const Word own = value & (Word{0} - recipe.one_sign);
    value += quarter & ~(own | own >> 1);  // With one sign, only what is in the lowest quarter moves up.
    if constexpr (Float) {
      // A float32 has 23 bits of `noise` in its magnitude, and the top 8 decide its exponent.
      const Word negative = (noise << (sizeof(Word) == 4 ? 8 : 0)) >> top;
      return {noise, value, factor_bits(recipe.format, exponent_from(recipe, site.seed() >> 16), negative)};
    } else {
      const Word negative = (Word{0} - (noise >> top)) & (Word{0} - recipe.signs);
      return {noise, value < recipe.least_total ? all - negative : value, negative};
    }
  }

  /// Of a place in the ring, whose parity it keeps. Evenly spaced turns would give ranks equal values.
  DTEST_HD static Word turn_at(u32 place) {
    const Word spread = place * stride;
    return spread * (spread | 1);
  }

  /// With `parity` 1, steps are odd and even by turns.
  DTEST_HD static Word step(const Recipe& recipe, Word noise, Word turn, Word parity) {
    // Two steps differ by a random sign in each bit in which their turns do. In 32 bits those are too few.
    const Word mixed = sizeof(Word) == 8 ? noise ^ turn : (noise ^ turn) * (noise | 1);
    const Word bits = mixed >> (top - recipe.step_digits);
    return bits ^ ((bits ^ turn) & parity);
  }

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    const Total sum = total(recipe, site);
    // Where all ranks have room for long steps, a rank can keep its place in the ring. Else the ring starts
    // at the lead, and parity keeps the other contributors from holding 0.
    const u32 parity =
        static_cast<u32>(recipe.format.bytes < 4) | static_cast<u32>(recipe.contributors != recipe.ranks);
    const u32 position = site.position(recipe, rank) & (0 - parity);
    const u32 place = position | (rank & (parity - 1));
    const u32 last = recipe.contributors - 1;
    const Word turn = turn_at(place);
    const Word turn_before = turn_at(place == 0 ? last : place - 1);
    const Word lift = Word{recipe.one_sign} << (recipe.step_digits + 1);
    Word value = step(recipe, sum.noise, turn, parity) - step(recipe, sum.noise, turn_before, parity) + lift;
    value += (sum.magnitude - recipe.contributors * lift) & ~site.unless_led_by<Word>(recipe, rank);
    value = pick<Word>(position <= last, value, 0);

    const ExactScalar scalar{recipe, rank, Float};
    if constexpr (Float) {
      const Word factor = sum.factor + factor_bits<Word>(recipe.format, -scalar.log2, scalar.negative);
      return pick<Word>(value == 0, 0, scaled(recipe.format, value, factor, recipe.converts_wide));
    } else {
      return integer(recipe, value, sum.factor ^ (Word{0} - scalar.negative),
                     recipe.premul - static_cast<u32>(scalar.log2));
    }
  }

  DTEST_HD static Word result(const Recipe& recipe, const Site& site) {
    const Total sum = total(recipe, site);
    if constexpr (Float) {
      return scaled(recipe.format, sum.magnitude,
                    sum.factor + factor_bits<Word>(recipe.format, -recipe.result_shift),
                    recipe.converts_wide);
    } else {
      return integer(recipe, sum.magnitude, sum.factor, recipe.premul);
    }
  }

  DTEST_HD static Word integer(const Recipe& recipe, Word value, Word negative, u32 doublings) {
    return (((value ^ negative) - negative) << doublings) & static_cast<Word>(recipe.format.mask());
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

/// value / ranks. Vector units have no integer division, so this is long division in doubles, 32 bits at a
/// time. A dividend is below 2^48, where adding a half outweighs every rounding error.
template <class Word>
DTEST_HD inline Word quotient(Word value, u32 ranks) {
  const auto digit = [inverse = 1.0 / ranks](double dividend) {
    return static_cast<u32>((dividend + 0.5) * inverse);
  };
  if constexpr (sizeof(Word) == 4) {
    return digit(value);
  } else {
    const auto top = static_cast<u32>(value >> 32);
    const u32 high = digit(top);
    return (u64{high} << 32) | digit((top - high * ranks) * 0x1p32 + static_cast<u32>(value));
  }
}

/// The integer average of a `sum` (sign-extended to a Word if signed), rounded toward zero.
template <class Word>
DTEST_HD inline Word divided(const Recipe& recipe, Word sum) {
  const u32 negative = static_cast<u32>(sum >> (8 * sizeof(Word) - 1)) & recipe.signs;
  return negated_if(negative, quotient(negated_if(negative, sum), recipe.ranks)) &
         static_cast<Word>(recipe.format.mask());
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

  DTEST_HD static Expectation of_sum(const Recipe& recipe, Word sum) {
    if constexpr (Float) {
      // The magnitudes add up to at most twice the sum. Doubling last cannot overflow.
      const double value = decode_float(recipe.format, sum);
      Expectation bound = scaled_sum(recipe, value, magnitude(value), 0);
      bound.radius += magnitude(value) * (recipe.scale_high * recipe.rounding);
      return bound;
    } else {
      const Word sign = static_cast<Word>(recipe.format.sign_bit()) * recipe.signs;
      return Expectation::exactly(divided<Word>(recipe, (sum ^ sign) - sign));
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
