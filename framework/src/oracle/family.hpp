// What a loop knows of the element type when it is compiled. That removes the rules' branches and some work.
#pragma once

#include <type_traits>

#include "oracle/recipe.hpp"

namespace dtest::oracle {

/// The three families of sums are those of `is_plain_sum`.
enum class Family : std::uint8_t {
  any,
  integer,
  signed_sum,
  unsigned_sum,
  narrow_float,
  wide_float,
  float_sum
};

template <Family F>
using Tag = std::integral_constant<Family, F>;

DTEST_HD constexpr bool is_float(Family family) { return family >= Family::narrow_float; }

/// An exact sum of 32 or 64 bits, to which every rank contributes, or an average that only shifts its
/// exponent. Most of what is tested is one.
DTEST_HD inline bool is_plain_sum(const Recipe& recipe) {
  return recipe.rule == Rule::sum && recipe.premul == 0 && recipe.format.bytes >= 4 &&
         recipe.contributors == recipe.ranks;
}

template <class Word>
inline constexpr Format wide_float_format = format_of(sizeof(Word) == 8 ? Dtype::float64 : Dtype::float32);

/// A copy, which no store can change, in which the compiler sees the constants of `F`.
template <class Word, Family F>
DTEST_HD inline Recipe recipe_as(Recipe recipe, bool converts_wide = false) {
  recipe.converts_wide = converts_wide;
  if constexpr (sizeof(Word) == 8) recipe.format.bytes = 8;
  if constexpr (F >= Family::wide_float) {
    constexpr Format format = wide_float_format<Word>;
    recipe.format = format;
  }
  if constexpr (F == Family::narrow_float) recipe.format.bytes = 1 + ((recipe.format.bytes - 1) & 1);
  if constexpr (F != Family::any) recipe.format.is_float = is_float(F);
  if constexpr (F == Family::signed_sum || F == Family::unsigned_sum || F == Family::float_sum) {
    recipe.contributors = recipe.ranks;
    recipe.format.bytes = sizeof(Word);
    recipe.digits =
        is_float(F) ? recipe.format.mantissa + 1 : 8 * sizeof(Word) - (F == Family::signed_sum ? 1 : 0);
    recipe.premul = recipe.least_total = 0;
  }
  if constexpr (F == Family::unsigned_sum) {
    recipe.signs = 0;
    recipe.one_sign = 1;
  }
  if constexpr (is_float(F) || F == Family::signed_sum) {
    recipe.format.is_signed = true;
    recipe.signs = 1;
    recipe.one_sign = 0;
  }
  return recipe;
}

}  // namespace dtest::oracle
