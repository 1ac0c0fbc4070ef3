#include "oracle/recipe.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "util/hash.hpp"

namespace dtest::oracle {
namespace {

/// The cost of an inexact element grows with its contributors, and so does its bound.
constexpr u32 most_inexact_contributors = 64;

int ceil_log2(u32 value) { return static_cast<int>(std::bit_width(value - 1)); }

u32 at_most(u32 ranks, u64 limit) { return static_cast<u32>(std::min<u64>(ranks, limit)); }

double rounded_reciprocal(const Format& format, u32 ranks) {
  return decode_float(format, encode_float(format, 1.0 / ranks));
}

/// The exponents that keep every whole number of `digits` bits normal and finite, less the margins.
void choose_exponents(Recipe& recipe, int margin_below, int margin_above) {
  const Format& format = recipe.format;
  if (!format.is_float) return;
  // e4m3 gives the top mantissa of its top binade to NaN.
  const int high = format.max_exponent() - static_cast<int>(format.digits()) + (format.has_infinity ? 1 : 0) -
                   margin_above;
  recipe.exponent_low = std::min(format.min_exponent() + margin_below, high);
  recipe.exponent_span = static_cast<u32>(high - recipe.exponent_low + 1);
}

/// A term is rounded once when it is scaled, and once in each combine that it takes part in.
void choose_bound(Recipe& recipe) {
  if (recipe.op == Op::avg) {
    const double rounded = rounded_reciprocal(recipe.format, recipe.ranks);
    recipe.scale_low = std::min(rounded, 1.0 / recipe.ranks);
    recipe.scale_high = std::max(rounded, 1.0 / recipe.ranks);
  }
  const bool scaled = recipe.op == Op::avg || recipe.op == Op::premulsum;
  const u32 roundings = recipe.contributors - (scaled ? 0 : 1);
  // The extra 1/64 admits rounding twice, through a wider type.
  const double unit = power_of_two(-static_cast<int>(recipe.format.digits())) * (1 + 1.0 / 64) *
                      (recipe.semantics.rounds_to_nearest ? 1 : 2);
  const double own_error = roundings == 0 ? 0 : (roundings + 3) * power_of_two(-53);
  recipe.rounding = std::expm1(roundings * std::log1p(unit)) + own_error;
}

/// Gives the steps as many random bits as let `count` of them stay within `room`.
void choose_steps(Recipe& recipe, u64 room, u64 count) {
  const u64 each = room / std::max<u64>(count, 1);
  recipe.step_digits = static_cast<u32>(std::max(static_cast<int>(std::bit_width(each)) - 2, 0));
}

void plan_sum(Recipe& recipe) {
  const Format& format = recipe.format;
  const bool premul = recipe.op == Op::premulsum;
  // An integer premulsum doubles every contribution, so that a scalar of 2 divides it.
  recipe.digits = format.digits() - (premul && !format.is_float ? 1 : 0);
  recipe.one_sign = !format.is_signed || (recipe.op == Op::avg && !format.is_float) ? 1 : 0;
  const u64 quarter = u64{1} << (recipe.digits - 2);
  if (recipe.one_sign != 0) {
    recipe.contributors = at_most(recipe.ranks, quarter / 2);
    choose_steps(recipe, quarter, recipe.contributors);
  } else {
    recipe.contributors = at_most(recipe.ranks, 2 * quarter + 1);
    choose_steps(recipe, quarter, recipe.contributors / 2);
  }
  choose_exponents(recipe, premul ? 1 : 0, premul ? 1 : 0);
}

void plan_average(Recipe& recipe) {
  plan_sum(recipe);
  recipe.rule = Rule::average;
  const Format& format = recipe.format;
  if (!format.is_float) {
    recipe.least_total = recipe.ranks;
    return;
  }

  const int shift = ceil_log2(recipe.ranks);
  choose_exponents(recipe, shift, 0);
  if (std::has_single_bit(recipe.ranks) && -shift >= format.min_exponent()) {
    recipe.rule = Rule::sum;
    recipe.result_shift = shift;
    return;
  }
  // Few, small steps: the magnitudes then add up to at most twice the sum, and the bound stays tight.
  const u64 whole = u64{1} << format.digits();
  recipe.contributors = at_most(recipe.ranks, std::clamp<u64>(whole / 64, 2, most_inexact_contributors));
  choose_steps(recipe, whole / 8, recipe.contributors - 1);
  choose_bound(recipe);
}

void plan_product(Recipe& recipe) {
  recipe.rule = Rule::product;
  recipe.digits = recipe.format.digits();
  recipe.second_digits = recipe.ranks > 1 ? recipe.digits / 2 + 1 : 0;
  choose_exponents(recipe, 0, 0);
  const u32 room = recipe.format.is_float ? std::min(recipe.exponent_span / 4, 32U) : recipe.digits / 4;
  recipe.doublings = recipe.ranks > 2 ? std::min(recipe.ranks - 2, room) : 0;
  choose_exponents(recipe, 0, static_cast<int>(recipe.doublings));
}

void plan_exact(Recipe& recipe) {
  switch (recipe.op) {
    case Op::sum:
    case Op::premulsum: plan_sum(recipe); break;
    case Op::avg: plan_average(recipe); break;
    case Op::prod: plan_product(recipe); break;
    case Op::min:
    case Op::max: recipe.rule = Rule::extreme;
  }
}

void plan_random(Recipe& recipe) {
  const Format& format = recipe.format;
  recipe.rule = Rule::random;
  if (!format.is_float) {
    // A random sum divided by so many ranks would be 0 nearly everywhere.
    if (recipe.op == Op::avg && recipe.ranks > format.largest / 16) return plan_exact(recipe);
    const u32 most = format.bytes == 1 ? 8 : most_inexact_contributors;
    recipe.contributors = at_most(recipe.ranks, recipe.op == Op::prod ? format.digits() / 2 : most);
    const u32 shares = recipe.contributors * (recipe.op == Op::premulsum ? largest_integer_scalar : 1);
    recipe.step_digits = recipe.op == Op::prod ? format.digits() / recipe.contributors
                                               : format.digits() - static_cast<u32>(ceil_log2(shares));
    return;
  }
  // The bound grows as contributors^2 * unit, and has to stay well below one contribution.
  const auto most = static_cast<u64>(std::sqrt(power_of_two(static_cast<int>(format.digits()))) / 2);
  recipe.contributors = at_most(recipe.ranks, std::clamp<u64>(most, 2, most_inexact_contributors));
  if (recipe.op == Op::avg) {  // large inputs, so that scaling them first does not flush them
    recipe.exponent_low =
        std::min(ceil_log2(recipe.ranks), format.max_exponent() - 1 - ceil_log2(recipe.contributors));
  }
  choose_bound(recipe);
}

}  // namespace

Recipe make_recipe(Dtype dtype, Op op, Pattern pattern, int ranks, u64 key, Semantics semantics) {
  if (ranks < 1 || ranks > max_ranks) {
    throw Error(fmt::format("the oracle handles 1 to {} ranks, not {}", max_ranks, ranks));
  }
  Recipe recipe;
  recipe.format = format_of(dtype);
  recipe.op = op;
  recipe.semantics = semantics;
  recipe.signs = recipe.format.is_signed ? 1 : 0;
  recipe.premul = op == Op::premulsum ? 1 : 0;
  recipe.descending = op == Op::min ? 1 : 0;
  recipe.ranks = recipe.contributors = static_cast<u32>(ranks);
  recipe.key0 = static_cast<u32>(combine(key, 0));
  recipe.key1 = static_cast<u32>(combine(key, 1));
  recipe.key2 = static_cast<u32>(combine(key, 2));
  switch (pattern) {
    case Pattern::exact: plan_exact(recipe); break;
    case Pattern::random: plan_random(recipe); break;
    case Pattern::special:
    case Pattern::sentinels:
    case Pattern::overflow: recipe.rule = Rule::special;
  }
  recipe.overflows = pattern == Pattern::overflow ? 1 : 0;
  recipe.sentinels = pattern == Pattern::sentinels ? 1 : 0;
  return recipe;
}

Recipe make_move_recipe(Dtype dtype, Pattern pattern, int ranks, u64 key) {
  Recipe recipe = make_recipe(dtype, Op::sum, Pattern::special, ranks, key);
  recipe.rule = Rule::move;
  recipe.any_bits = pattern == Pattern::special ? 1 : 0;
  recipe.sentinels = pattern == Pattern::sentinels ? 1 : 0;
  return recipe;
}

Recipe with_new_data(Recipe recipe) {
  const u64 key = combine(recipe.key0, recipe.key2);
  recipe.key0 = static_cast<u32>(key);
  recipe.key2 = static_cast<u32>(key >> 32);
  return recipe;
}

std::optional<std::string> why_untestable(Dtype dtype, Op op, int ranks, Pattern pattern) {
  const Format format = format_of(dtype);
  if (pattern == Pattern::overflow) {
    if (op != Op::sum && op != Op::prod) return "the overflow pattern is for sum and prod";
    if (format.is_float && format.bytes == 1) return "libraries differ on whether float8 saturates";
  }
  if (pattern == Pattern::sentinels && (op == Op::avg || op == Op::premulsum))
    return "the sentinels pattern is for sum, prod, min and max";
  if (op != Op::avg) return std::nullopt;
  const auto n = static_cast<u32>(ranks);
  const bool always_zero =
      format.is_float ? rounded_reciprocal(format, n) == 0 : n > format.largest + (format.is_signed ? 1 : 0);
  if (!always_zero) return std::nullopt;
  return fmt::format("an average of {} over {} ranks can be 0 whatever the input", name(dtype), ranks);
}

}  // namespace dtest::oracle
