// The `special` pattern: subnormals, infinities, NaN and the ends of each type's range, without overflow
// or rounding. In each element the first two positions hold a pair of values, and the rest change nothing.
// The `overflow` pattern has pairs whose sum and product wrap, or are infinite.
//
// The code branches only on the type, so that host loops over it vectorise. Where it picks again and again,
// the last pick that applies wins.
#pragma once

#include "oracle/exact.hpp"

namespace dtest::oracle {

struct SpecialRule {
  struct Pair {
    u64 first, second;
  };

  DTEST_HD static double scalar(const Recipe& recipe) { return recipe.format.is_float ? 2 : 1; }

  DTEST_HD static u64 input(const Recipe& recipe, const Site& site, u32 rank) {
    return input(recipe, choose(recipe, site), site.position(recipe, rank));
  }
  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    return expect(recipe, choose(recipe, site));
  }
  DTEST_HD static u64 poison(const Recipe& recipe, const Site& site) {
    return poison_for(recipe.format, expect(recipe, site).bits);
  }

  DTEST_HD static Pair choose(const Recipe& recipe, const Site& site) {
    const u64 bits = site.draw(0);
    const Pair noise{site.draw<u64>(1), site.draw<u64>(2)};
    const Pair pair = recipe.format.is_float ? floats(recipe, bits, noise) : integers(recipe, bits);
    return either(recipe.overflows != 0, {huge(recipe, noise.first, bits), huge(recipe, noise.second, bits)},
                  pair);
  }

  DTEST_HD static u64 input(const Recipe& recipe, const Pair& pair, u32 position) {
    const u64 rest = pick(compares(recipe), pair.second, neutral(recipe));
    return pick(position == 0, pair.first, pick(position == 1, pair.second, rest));
  }

  DTEST_HD static Expectation expect(const Recipe& recipe, const Pair& pair) {
    using Match = Expectation::Match;
    const Format& format = recipe.format;
    if (!format.is_float) return Expectation::exactly(integer_result(recipe, pair));
    const double result = float_result(recipe, pair) * oracle::either(recipe.premul != 0, scalar(recipe), 1);
    u64 bits = encode_float(format, result);
    // narrow() saturates e5m2, whose infinities min and max must keep.
    const u64 size = pun<u64>(magnitude(result));
    bits = pick(size > pun<u64>(decode_float(format, format.largest)),
                format.infinity() | (bits & format.sign_bit()), bits);
    constexpr u64 infinite = u64{0x7ff} << 52;
    const u64 match = pick<u64>(size == 0, static_cast<u64>(Match::any_zero), 0) |
                      pick<u64>(size > infinite, static_cast<u64>(Match::any_nan), 0);
    return {static_cast<Match>(match), pick<u64>(match == 0, bits, 0)};
  }

 private:
  DTEST_HD static bool compares(const Recipe& recipe) { return recipe.op == Op::min || recipe.op == Op::max; }

  DTEST_HD static Pair either(bool condition, const Pair& yes, const Pair& no) {
    return {pick(condition, yes.first, no.first), pick(condition, yes.second, no.second)};
  }

  DTEST_HD static u64 one(const Format& format) {
    return format.is_float ? static_cast<u64>(format.bias) << format.mantissa : 1;
  }
  DTEST_HD static u64 neutral(const Recipe& recipe) {
    return pick<u64>(recipe.op == Op::prod, one(recipe.format), 0);
  }

  /// In the top half of the type's range, with the sign of `side`'s lowest bit.
  DTEST_HD static u64 huge(const Recipe& recipe, u64 bits, u64 side) {
    const Format& format = recipe.format;
    const u64 negative = 0 - (side & recipe.signs);
    if (format.is_float)
      return (format.largest - (bits & (format.smallest_normal() - 1))) | (negative & format.sign_bit());
    return ((((bits & format.largest) | (format.largest / 2 + 1) | 1) ^ negative) - negative) & format.mask();
  }

  DTEST_HD static Pair floats(const Recipe& recipe, u64 bits, const Pair& noise) {
    const Pair pair =
        either(compares(recipe), {comparable(recipe, bits & 7), comparable(recipe, (bits >> 3) & 7)},
               operands(recipe, bits & 7, noise));
    const u64 sign = recipe.format.sign_bit();
    return {pair.first ^ (sign & (0 - ((bits >> 30) & 1))), pair.second ^ (sign & (0 - (bits >> 31)))};
  }

  DTEST_HD static u64 comparable(const Recipe& recipe, u64 which) {
    const Format& format = recipe.format;
    const u64 subnormals = (format.smallest_normal() - 1) * u64{recipe.semantics.keeps_subnormals};
    u64 value = pick<u64>(which == 0, format.nan() * u64{recipe.semantics.nan_loses_min_max}, 0);
    value = pick(which == 1, has_infinity(format) ? format.infinity() : format.largest - 1, value);
    value = pick(which == 2, format.largest, value);
    value = pick(which == 3, subnormals & 1, value);
    value = pick(which == 4, subnormals, value);
    value = pick(which == 5, format.smallest_normal(), value);
    return pick(which == 6, one(format), value);
  }

  /// NCCL computes float8 in float16 and saturates on the way back, so it does not keep e5m2's infinity.
  DTEST_HD static bool has_infinity(const Format& format) { return format.bytes > 1; }

  DTEST_HD static u64 subnormal(const Format& format, u64 noise) {
    const u64 bits = noise & (format.smallest_normal() - 1);
    return pick<u64>(bits == 0, 1, bits);
  }

  DTEST_HD static Pair operands(const Recipe& recipe, u64 which, const Pair& noise) {
    const Format& format = recipe.format;
    const bool product = recipe.op == Op::prod;
    const u64 beyond = has_infinity(format) ? format.infinity() : format.nan();
    const u64 two = one(format) + format.smallest_normal();
    Pair pair{subnormal(format, noise.first),
              pick(product, two, pick<u64>(which == 5, 0, subnormal(format, noise.second)))};
    pair = either(recipe.semantics.keeps_subnormals, pair, {format.smallest_normal(), neutral(recipe)});
    pair =
        either(which == 4,
               {pick(recipe.premul != 0, format.smallest_normal(), format.largest), neutral(recipe)}, pair);
    // An average's scaling would round any other finite value.
    const Pair zero{0, pick<u64>(product, format.largest, 0)};
    pair = either(which == 3, zero, either(recipe.op == Op::avg, zero, pair));
    pair = either(which == 2, {beyond, pick<u64>(product, 0, beyond)}, pair);
    pair = either(which == 1, {beyond, one(format)}, pair);
    return either(which == 0, {format.nan(), one(format)}, pair);
  }

  DTEST_HD static double float_result(const Recipe& recipe, const Pair& pair) {
    using oracle::either;
    const Format& format = recipe.format;
    const double first = decode_float(format, pair.first);
    const double second = decode_float(format, pair.second);
    double winner = either(recipe.op == Op::min, either(first < second, first, second),
                           either(first < second, second, first));
    winner = either(format.is_nan(pair.first), second, either(format.is_nan(pair.second), first, winner));
    const double computed = either(recipe.op == Op::prod, first * second, first + second);
    return either(recipe.ranks == 1, first, either(compares(recipe), winner, computed));
  }

  /// 0, all ones, the sign bit or all but that, or the neighbour of one of these.
  DTEST_HD static u64 edge(const Format& format, u64 which) {
    return (which & 1) ^ (format.mask() & (0 - ((which >> 1) & 1))) ^
           (format.sign_bit() & (0 - (which >> 2)));
  }

  DTEST_HD static Pair integers(const Recipe& recipe, u64 bits) {
    const Format& format = recipe.format;
    const u64 first = edge(format, bits & 7);
    const u64 second = edge(format, (bits >> 3) & 7);

    const u64 negates = pick<u64>(first == format.sign_bit(), 0, (bits >> 6) & recipe.signs);
    const u64 factor = pick(negates != 0, format.mask(), pick<u64>((bits & 0x180) == 0, 0, 1));

    const u64 sum = (first + second) & format.mask();
    const u64 overflow = pick(recipe.signs != 0, (first ^ sum) & (second ^ sum) & format.sign_bit(),
                              pick<u64>(sum < first, 1, 0));
    const u64 term = pick<u64>(overflow != 0, 0, second);
    return {first, pick(compares(recipe), second, pick(recipe.op == Op::prod, factor, term))};
  }

  DTEST_HD static u64 integer_result(const Recipe& recipe, const Pair& pair) {
    const auto [first, second] = pair;
    const u64 sign = recipe.format.sign_bit() * recipe.signs;
    const u64 flip = sign ^ (u64{0} - recipe.descending);
    const u64 sum = (first ^ sign) + (second ^ sign) - 2 * sign;
    u64 result = pick(recipe.op == Op::avg, divided(recipe, sum), sum);
    result = pick(recipe.op == Op::prod, first * second, result);
    result = pick(compares(recipe), pick((first ^ flip) > (second ^ flip), first, second), result);
    return pick(recipe.ranks == 1, first, result & recipe.format.mask());
  }
};

}  // namespace dtest::oracle
