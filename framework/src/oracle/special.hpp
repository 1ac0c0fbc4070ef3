// The `special` pattern: subnormals, infinities, NaN and the ends of each type's range, without overflow
// or rounding. In each element the first two positions hold a pair of values, and the rest change nothing.
// The `overflow` pattern has pairs whose sum and product wrap, or are infinite.
#pragma once

#include "oracle/exact.hpp"

namespace dtest::oracle {

struct SpecialRule {
  DTEST_HD static double scalar(const Recipe& recipe) { return recipe.format.is_float ? 2 : 1; }

  DTEST_HD static u64 input(const Recipe& recipe, const Site& site, u32 rank) {
    const Pair pair = choose(recipe, site);
    const u32 position = site.position(recipe, rank);
    if (position == 0) return pair.first;
    if (position == 1 || compares(recipe)) return pair.second;
    return recipe.op == Op::prod ? encode(recipe.format, 1) : 0;
  }

  DTEST_HD static Expectation expect(const Recipe& recipe, const Site& site) {
    const Format& format = recipe.format;
    const Pair pair = choose(recipe, site);
    if (!format.is_float) return Expectation::exactly(integer_result(recipe, pair));
    double result = float_result(recipe, pair);
    if (recipe.op == Op::premulsum) result *= scalar(recipe);
    if (result == 0) return {Expectation::Match::any_zero};
    const u64 bits = encode_float(format, result);
    if (format.is_nan(bits)) return {Expectation::Match::any_nan};
    // narrow() saturates e5m2, whose infinities min and max must keep.
    const bool infinite = magnitude(result) > decode_float(format, format.largest);
    return Expectation::exactly(infinite ? format.infinity() | (bits & format.sign_bit()) : bits);
  }

  DTEST_HD static u64 poison(const Recipe& recipe, const Site& site) {
    return poison_for(recipe.format, expect(recipe, site).bits);
  }

 private:
  struct Pair {
    u64 first, second;
  };

  DTEST_HD static bool compares(const Recipe& recipe) { return recipe.op == Op::min || recipe.op == Op::max; }

  DTEST_HD static Pair choose(const Recipe& recipe, const Site& site) {
    const u32 bits = site.draw(0);
    if (recipe.overflows != 0)
      return {huge(recipe, site.draw<u64>(1), bits), huge(recipe, site.draw<u64>(2), bits)};
    if (!recipe.format.is_float) return integers(recipe, bits);
    Pair pair = compares(recipe) ? Pair{comparable(recipe, bits & 7), comparable(recipe, (bits >> 3) & 7)}
                                 : operands(recipe, bits);
    pair.first ^= ((bits >> 30) & 1) * recipe.format.sign_bit();
    pair.second ^= (bits >> 31) * recipe.format.sign_bit();
    return pair;
  }

  /// In the top half of the type's range, with the sign of `side`'s lowest bit.
  DTEST_HD static u64 huge(const Recipe& recipe, u64 bits, u32 side) {
    const Format& format = recipe.format;
    const u32 negative = side & recipe.signs;
    if (format.is_float)
      return (format.largest - bits % format.smallest_normal()) | (negative * format.sign_bit());
    return negated_if<u64>(negative, (bits & format.largest) | (format.largest / 2 + 1) | 1) & format.mask();
  }

  DTEST_HD static u64 comparable(const Recipe& recipe, u32 which) {
    const Format& format = recipe.format;
    const bool subnormals = recipe.semantics.keeps_subnormals;
    switch (which) {
      case 0: return recipe.semantics.nan_loses_min_max ? format.nan() : 0;
      case 1: return has_infinity(format) ? format.infinity() : format.largest - 1;
      case 2: return format.largest;
      case 3: return subnormals ? 1 : 0;
      case 4: return subnormals ? format.smallest_normal() - 1 : 0;
      case 5: return format.smallest_normal();
      case 6: return encode_float(format, 1);
      default: return 0;
    }
  }

  /// NCCL computes float8 in float16 and saturates on the way back, so it does not keep e5m2's infinity.
  DTEST_HD static bool has_infinity(const Format& format) { return format.bytes > 1; }

  DTEST_HD static Pair operands(const Recipe& recipe, u32 bits) {
    const Format& format = recipe.format;
    const bool product = recipe.op == Op::prod;
    const u64 one = encode_float(format, 1);
    const u64 beyond = has_infinity(format) ? format.infinity() : format.nan();
    const u64 neutral = product ? one : 0;
    const u32 which = bits & 7;
    if (which == 0) return {format.nan(), one};
    if (which == 1) return {beyond, one};
    if (which == 2) return {beyond, product ? 0 : beyond};
    // Scaling would round any other finite value.
    if (which == 3 || recipe.op == Op::avg) return {0, product ? format.largest : 0};
    if (which == 4) return {recipe.op == Op::premulsum ? format.smallest_normal() : format.largest, neutral};
    if (!recipe.semantics.keeps_subnormals) return {format.smallest_normal(), neutral};
    const u64 subnormals = format.smallest_normal() - 1;
    const u64 first = 1 + mix64(bits) % subnormals;
    return {first, product ? encode_float(format, 2) : which == 5 ? 0 : 1 + mix64(~bits) % subnormals};
  }

  DTEST_HD static double float_result(const Recipe& recipe, const Pair& pair) {
    const double first = decode_float(recipe.format, pair.first);
    if (recipe.ranks == 1) return first;
    const double second = decode_float(recipe.format, pair.second);
    if (!compares(recipe)) return recipe.op == Op::prod ? first * second : first + second;
    if (recipe.format.is_nan(pair.first)) return second;
    if (recipe.format.is_nan(pair.second)) return first;
    return (first < second) == (recipe.op == Op::min) ? first : second;
  }

  DTEST_HD static u64 edge(const Format& format, u32 which) {
    const u64 near = which & 1;
    switch (which >> 1) {
      case 0: return near;
      case 1: return format.mask() - near;
      case 2: return format.sign_bit() + near;
      default: return format.sign_bit() - 1 - near;
    }
  }

  DTEST_HD static Pair integers(const Recipe& recipe, u32 bits) {
    const Format& format = recipe.format;
    const Pair pair{edge(format, bits & 7), edge(format, (bits >> 3) & 7)};
    if (compares(recipe)) return pair;
    if (recipe.op == Op::prod) {
      const bool can_negate = format.is_signed && pair.first != format.sign_bit() && (bits & 64) != 0;
      return {pair.first, can_negate ? format.mask() : (bits & 0x180) == 0 ? u64{0} : u64{1}};
    }
    const u64 sum = (pair.first + pair.second) & format.mask();
    const bool overflows = format.is_signed
                               ? ((pair.first ^ sum) & (pair.second ^ sum) & format.sign_bit()) != 0
                               : sum < pair.first;
    return {pair.first, overflows ? 0 : pair.second};
  }

  DTEST_HD static u64 integer_result(const Recipe& recipe, const Pair& pair) {
    const Format& format = recipe.format;
    if (recipe.ranks == 1) return pair.first;
    if (compares(recipe)) {
      const u64 flip = format.is_signed ? format.sign_bit() : 0;
      return ((pair.first ^ flip) < (pair.second ^ flip)) == (recipe.op == Op::min) ? pair.first
                                                                                    : pair.second;
    }
    if (recipe.op == Op::prod) return (pair.first * pair.second) & format.mask();
    const u64 sum = extend(format, pair.first) + extend(format, pair.second);
    return recipe.op == Op::avg ? divided(recipe, sum) : sum & format.mask();
  }
};

}  // namespace dtest::oracle
