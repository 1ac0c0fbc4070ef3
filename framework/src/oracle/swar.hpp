// Exact sums and moved data of 8 and 16 bits, a 32-bit word at a time ("SIMD within a register"). The lanes
// of a word share the site of its first element, and so its lead. Each takes its own bits of that site's
// random numbers.
//
// A word is the sum of its lanes times powers of two, so on the way a lane may borrow from the next. Only
// where a mask cuts the lanes apart must each be within its range.
#pragma once

#include "oracle/exact.hpp"
#include "oracle/move.hpp"

namespace dtest::oracle {

/// Whether the recipe's values come from this file.
DTEST_HD inline bool is_swar(const Recipe& recipe) {
  if (recipe.format.bytes >= 4 || recipe.sentinels != 0) return false;
  if (recipe.rule == Rule::move) return true;
  return recipe.rule == Rule::sum && recipe.premul == 0 && recipe.contributors == recipe.ranks &&
         recipe.ranks <= 1U << (recipe.digits - 1);
}

template <Dtype D>
struct Swar {
  static constexpr Format format = format_of(D);
  static constexpr u32 width = 8 * format.bytes;
  static constexpr u32 lanes = 32 / width;
  static constexpr u32 mantissa = format.mantissa;
  static constexpr bool is_float = format.is_float;
  static constexpr bool is_signed = format.is_signed;
  static constexpr u32 lane_mask = low_bits<u32>(width);
  static constexpr u32 ones = ~0U / lane_mask;      ///< The lowest bit of each lane.
  static constexpr u32 tops = ones << (width - 1);  ///< The highest.
};

/// `MoveRule` in each lane.
template <Dtype D>
struct SwarMove : Swar<D> {
  using Swar<D>::ones, Swar<D>::tops;
  static constexpr bool moves = true;
  static constexpr u32 least = 1U << Swar<D>::mantissa;
  static constexpr auto beyond = static_cast<u32>(Swar<D>::format.largest + 1);

  DTEST_HD static u32 input(const Recipe& recipe, const Site& site, u32 rank) {
    const u32 bits = site.draw(rank);
    if constexpr (!Swar<D>::is_float) return bits;
    const u32 raised = bits | tops;  // Taking x from a lane leaves this bit if its magnitude is x or more.
    const u32 not_normal = (~(raised - least * ones) | (raised - beyond * ones)) >> 1;
    return bits ^ (not_normal & ((tops >> 1) & (recipe.any_bits - 1)));
  }
};

/// `Sums` in each lane, but with every rank in a fixed place in the ring. Rank r holds
/// step(r) - step(r - 1), with even steps, plus 1 if r is odd and minus 1 if it is even, so never 0. The lead
/// adds the total, and makes up for the last -1 of an odd number of ranks.
template <Dtype D>
struct SwarSum : Swar<D> {
  using Base = Swar<D>;
  using Base::width, Base::lanes, Base::mantissa, Base::is_float, Base::is_signed, Base::lane_mask,
      Base::ones, Base::tops;

  DTEST_HD static u32 input(const Recipe& recipe, const Site& site, u32 rank) {
    const u32 noise = site.seed();
    const u32 lift = is_signed ? 0 : 2U << recipe.step_digits;
    // A signed lane holds its value plus `tops`, so that it is never negative. 16-bit floats are cut apart in
    // a way that allows for a borrow.
    const u32 offset = !is_signed ? lift * ones : two_floats ? 0 : tops;
    const u32 own = offset + (rank % 2 == 0 ? 0 - ones : ones);
    const u32 steps =
        step(recipe, noise, rank) - step(recipe, noise, rank == 0 ? recipe.ranks - 1 : rank - 1);
    const u32 as_lead = total(noise) + (own + (recipe.ranks % 2 - recipe.ranks * lift) * ones);
    const u32 value = static_cast<u32>(static_cast<std::int32_t>(steps) >> step_shift(recipe)) +
                      (site.unless_led_by(recipe, rank) != 0 ? own : as_lead);
    if constexpr (is_float) {
      return to_floats(value, exponents(recipe, noise), recipe.exponent_low, noise & tops);
    } else {
      return is_signed ? with_signs(value, noise) : value;
    }
  }

  DTEST_HD static u32 result(const Recipe& recipe, const Site& site) {
    const u32 noise = site.seed();
    if constexpr (is_float) {
      // The total is `quarter + drawn`, in one of two binades. Its bits lie `drawn + min(drawn, quarter)`
      // above those of `quarter`.
      const u32 drawn = noise & ((2 * quarter - 1) * ones);
      const u32 lesser = noise & (((noise >> (mantissa - 1)) & ones) + (quarter - 1) * ones);
      const u32 base =
          exponent_bits(bias + static_cast<int>(mantissa) - 1 + recipe.exponent_low - recipe.result_shift);
      return drawn + lesser + base + (exponents(recipe, noise) | (noise & tops));
    } else {
      return is_signed ? with_signs(total(noise) + tops, noise) : total(noise);
    }
  }

 private:
  static constexpr u32 digits = is_float ? mantissa + 1 : width - (is_signed ? 1 : 0);
  static constexpr u32 quarter = 1U << (digits - 2);
  static constexpr bool two_floats = is_float && lanes == 2;
  static constexpr int bias = Base::format.bias;

  /// The magnitudes: in the middle two quarters of the range, or without signs in the upper three.
  DTEST_HD static u32 total(u32 noise) {
    if constexpr (is_signed) {
      return (noise & ((2 * quarter - 1) * ones)) + quarter * ones;
    } else {
      return noise | (~(noise | noise >> 1) & (quarter * ones));
    }
  }

  /// A step is taken from the high bits of a product, so it is this many bits too far left. In 16-bit floats
  /// even the longest steps lie high enough, and a constant shift is quicker.
  DTEST_HD static u32 step_shift(const Recipe& recipe) {
    return width - 2 - (two_floats ? digits - 3 : recipe.step_digits);
  }

  /// The multiplier brings the high bits of `noise` into the low lanes.
  DTEST_HD static u32 step(const Recipe& recipe, u32 noise, u32 rank) {
    const u32 mixed = (noise ^ Sums<u32, false>::turn_at(rank)) * (noise >> 15);
    return mixed & ((((2U << recipe.step_digits) - 2) << step_shift(recipe)) * ones);
  }

  /// Two's complement of lanes that hold their value plus `tops`, negated where `noise` has its top bit set.
  DTEST_HD static u32 with_signs(u32 value, u32 noise) {
    const u32 negative = (noise >> (width - 1)) & ones;
    return ((value ^ (negative * lane_mask)) + negative) ^ tops;
  }

  DTEST_HD static u32 exponent_bits(int exponent) { return static_cast<u32>(exponent) * (ones << mantissa); }

  /// In each lane's exponent field a number below `exponent_span`, from the same field of `noise`. The
  /// product takes 16 bits, so 8-bit lanes take two turns.
  DTEST_HD static u32 exponents(const Recipe& recipe, u32 noise) {
    constexpr u32 bits = width - 1 - mantissa;
    constexpr u32 field = low_bits<u32>(bits) * 0x10001;
    u32 all = 0;
    for (u32 at = mantissa; at < 16; at += width) {
      const u32 low = at < bits ? 0 : at - bits;  // From here, the top of the product falls into the field.
      const u32 product = ((noise >> (at - low)) & (field << low)) * recipe.exponent_span;
      all |= (product >> (bits + low - at)) & (field << at);
    }
    return all;
  }

  /// The whole number in a lane, as a float32 and times 2^lane_scale.
  DTEST_HD static u32 single_of(u32 wholes, u32 lane) {
    if constexpr (width == 16) {
      const u32 whole = lane == 0 ? wholes << 16 : (wholes + 0x8000) & 0xffff0000;  // Repays a borrow.
      return pun<u32>(static_cast<float>(static_cast<std::int32_t>(whole)));
    } else {
      // The byte becomes part of the mantissa of a power of two, which is then taken away.
      const u32 at = lane % 2 * 8;
      const u32 power = (127 + 23 - at) << 23;
      const u32 half = lane < 2 ? wholes : wholes >> 16;
      return pun<u32>(pun<float>(power | (half & (0xffU << at))) - pun<float>(power | (0x80U << at)));
    }
  }
  static constexpr int lane_scale = width == 16 ? 16 : 0;

  /// The floats that hold `wholes` (none of them 0) times 2^(exponents + low), negated by `signs`.
  DTEST_HD static u32 to_floats(u32 wholes, u32 exponents, int low, u32 signs) {
    constexpr bool keeps_sign = D == Dtype::bfloat16;  // It is the upper half of a float32.
    u32 bits = (keeps_sign ? exponents : exponents | signs) + exponent_bits(low + bias - 127 - lane_scale);
    for (u32 lane = 0; lane < lanes; ++lane) {
      const u32 single = single_of(wholes, lane);
      const u32 from = 23 - mantissa;
      const u32 to = lane * width;
      bits += to > from ? single << (to - from) : (keeps_sign ? single : single & 0x7fffffff) >> (from - to);
    }
    return bits ^ (keeps_sign ? signs : (two_floats ? wholes : ~wholes) & tops);
  }
};

/// Calls `visitor` with the `Construction` of a type of 8 or 16 bits.
template <template <Dtype> class Construction, class Visitor>
DTEST_HD inline auto visit_swar(const Format& format, Visitor visitor) {
  if (format.is_float && format.bytes == 2)
    return format.mantissa == 7 ? visitor(Construction<Dtype::bfloat16>{})
                                : visitor(Construction<Dtype::float16>{});
  if (format.is_float) {
    return format.mantissa == 3 ? visitor(Construction<Dtype::float8_e4m3>{})
                                : visitor(Construction<Dtype::float8_e5m2>{});
  }
  if constexpr (!Moves<Construction<Dtype::int8>>) {
    if (format.is_signed)
      return format.bytes == 2 ? visitor(Construction<Dtype::int16>{}) : visitor(Construction<Dtype::int8>{});
  }
  return format.bytes == 2 ? visitor(Construction<Dtype::uint16>{}) : visitor(Construction<Dtype::uint8>{});
}

/// One element, cut out of the word that `word(construction, first_site)` gives.
template <template <Dtype> class Construction, class MakeWord>
DTEST_HD inline u32 swar_element(const Recipe& recipe, const Site& site, MakeWord word) {
  const Format& format = recipe.format;
  const u32 lane = site.index_mod_4() & (format.bytes == 1 ? 3 : 1);
  const Site first = site.before(recipe, lane);
  const u32 all =
      visit_swar<Construction>(format, [&](auto construction) { return word(construction, first); });
  return (all >> (lane * format.width())) & static_cast<u32>(format.mask());
}

template <template <Dtype> class Construction>
struct SwarElements {
  static constexpr bool moves = Moves<Construction<Dtype::int8>>;

  DTEST_HD static u32 input(const Recipe& recipe, const Site& site, u32 rank) {
    return swar_element<Construction>(recipe, site, [&](auto construction, const Site& first) {
      return construction.input(recipe, first, rank);
    });
  }
  DTEST_HD static u32 result(const Recipe& recipe, const Site& site) {
    return swar_element<Construction>(recipe, site, [&](auto construction, const Site& first) {
      return construction.result(recipe, first);
    });
  }
};

}  // namespace dtest::oracle
