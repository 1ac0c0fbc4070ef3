// Any rank's input and the expected result, for one element. Needs no communication.
#pragma once

#include "oracle/exact.hpp"
#include "oracle/job.hpp"
#include "oracle/move.hpp"
#include "oracle/random.hpp"
#include "oracle/sentinels.hpp"
#include "oracle/special.hpp"
#include "oracle/swar.hpp"

namespace dtest::oracle {

template <template <class, bool> class Family, class Visitor>
DTEST_HD inline auto visit_family(const Format& format, Visitor& visitor) {
  if (format.bytes == 8)
    return format.is_float ? visitor(Family<u64, true>{}) : visitor(Family<u64, false>{});
  return format.is_float ? visitor(Family<u32, true>{}) : visitor(Family<u32, false>{});
}

/// Calls `visitor` with the recipe's rule as a type, so that a loop inside it does not choose again.
template <class Visitor>
DTEST_HD inline auto visit_reduction(const Recipe& recipe, Visitor visitor) {
  switch (recipe.rule) {
    case Rule::sum:
      return is_swar(recipe) ? visitor(ExactRule<SwarElements<SwarSum>>{})
                             : visit_family<SumRule>(recipe.format, visitor);
    case Rule::product: return visit_family<ProductRule>(recipe.format, visitor);
    case Rule::extreme: return visit_family<ExtremeRule>(recipe.format, visitor);
    case Rule::average: return visit_family<AverageRule>(recipe.format, visitor);
    case Rule::random: return visit_family<RandomRule>(recipe.format, visitor);
    default: return visitor(SpecialRule{});
  }
}

template <class Visitor>
DTEST_HD inline auto visit_rule(const Recipe& recipe, Visitor visitor) {
  if (recipe.rule != Rule::move) return visit_reduction(recipe, visitor);
  return is_swar(recipe) ? visitor(SwarElements<SwarMove>{}) : visit_family<MoveRule>(recipe.format, visitor);
}

u64 input_at(const Recipe& recipe, u32 rank, u64 index);
/// For a reduction, by the index in the input.
Expectation expected_at(const Recipe& recipe, u64 index);

/// An element of this rank's output: what it has to be after the call, and what it was before.
Expectation expected_output(const Job& job, u64 index);
u64 output_before(const Job& job, u64 index);

/// For an uneven collective: the parts of this rank's `input` or `output`, by peer.
Blocks blocks_of(const Job& job, Region buffer);

/// What `rank` has to pass as its premulsum scalar; 1 for other ops.
double scalar_of(const Recipe& recipe, u32 rank);

}  // namespace dtest::oracle
