// Everything that is fixed for one trial, worked out once on the host and passed by value to the device.
#pragma once

#include <optional>
#include <string>

#include "core/format.hpp"

namespace dtest::oracle {

/// The lead rank of an element comes from 16 bits.
inline constexpr int max_ranks = 65536;

/// Of the premulsum scalars in the random pattern.
inline constexpr u32 largest_integer_scalar = 5;

enum class Rule : std::uint8_t { sum, product, extreme, average, random, special, move };

struct Recipe {
  Format format;
  Rule rule = Rule::sum;
  Op op = Op::sum;
  Semantics semantics;
  u32 ranks = 1;
  u32 contributors = 1;  ///< How many ranks hold something other than the identity, in each element.
  u32 key0 = 0, key1 = 0, key2 = 0;

  // Switches are numbers here, so that the rules can compute with them instead of branching.
  u32 digits = 0;         ///< Bits that the magnitude of a partial result may take.
  u32 signs = 0;          ///< 1 if the type has them.
  u32 premul = 0;         ///< 1 for premulsum.
  u32 one_sign = 0;       ///< Sums: 1 if an element's contributions all have the same sign.
  u32 step_digits = 0;    ///< Random bits in a step of a sum, or in an integer of the random pattern.
  u32 least_total = 0;    ///< Integer averages: a smaller sum would give 0, and show nothing.
  u32 doublings = 0;      ///< Products: at most this many ranks hold a 2.
  u32 second_digits = 0;  ///< Products: the second factor has fewer bits than this.
  u32 descending = 0;     ///< 1 for min.
  u32 any_bits = 0;       ///< Moves: 1 if floats need not be normal numbers.
  u32 overflows = 0;      ///< 1 for the overflow pattern.
  u32 sentinels = 0;      ///< 1 for the sentinels pattern, whose rule is `special` or `move`.
  int exponent_low = 0;   ///< Floats are whole numbers times 2^(exponent_low + 0..exponent_span - 1).
  u32 exponent_span = 1;
  int result_shift = 0;  ///< Exact float averages: log2(ranks).

  bool converts_wide = false;  ///< Set by a loop whose vectors can convert 64-bit integers. No value changes.

  double scale_low = 1;  ///< Averages: 1/n and 1/n rounded to the element type, in order.
  double scale_high = 1;
  double rounding = 0;  ///< The relative error that all roundings together can give one term.

  /// Whether results are judged by a bound, so that correct ones can differ.
  [[nodiscard]] DTEST_HD bool bounded() const {
    return format.is_float &&
           (rule == Rule::average || (rule == Rule::random && op != Op::min && op != Op::max));
  }
};

/// `key` stands for the seed, the case id and the iteration.
Recipe make_recipe(Dtype dtype, Op op, Pattern pattern, int ranks, u64 key, Semantics semantics = {});

/// For a call that only moves data.
Recipe make_move_recipe(Dtype dtype, Pattern pattern, int ranks, u64 key);

/// Other data, with the same premulsum scalars: a captured graph keeps those.
Recipe with_new_data(Recipe recipe);

/// Why this reduction would prove nothing, if that is so.
std::optional<std::string> why_untestable(Dtype dtype, Op op, int ranks, Pattern pattern = Pattern::exact);

}  // namespace dtest::oracle
