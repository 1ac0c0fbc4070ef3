#include "commands/reproduce/step_data.hpp"

#include <algorithm>

#include "oracle/oracle.hpp"
#include "oracle/scan.hpp"

namespace dtest::reproduce {
namespace {

/// The largest number that each rank can add without leaving the exact range of the type.
u64 largest_term(Dtype dtype, u32 ranks) {
  return low_bits<u64>(std::min(format_of(dtype).digits(), 20U)) / ranks;
}

}  // namespace

bool can_be_plain(const Call& call, int ranks) {
  return call.op <= Op::max &&
         (!reduces(call.collective) || largest_term(call.dtype, static_cast<u32>(ranks)) >= 2);
}

StepData::StepData(const ScriptStep& step, int ranks)
    : step_(step),
      all_(step.call.count * static_cast<u64>(ranks)),
      recipe_(reduces(step.call.collective)
                  ? oracle::make_recipe(step.call.dtype, step.call.op, step.pattern, ranks, 0, step.semantics)
                  : oracle::make_move_recipe(step.call.dtype, step.pattern, ranks, 0)) {
  std::tie(recipe_.key0, recipe_.key1, recipe_.key2) = std::tuple_cat(step.keys);
  const auto encoded = [&](u64 number) { return encode(recipe_.format, static_cast<double>(number)); };
  for (u32 rank = 0; rank < recipe_.ranks; ++rank) {
    for (u64 place = 0; place < step.period; ++place)
      inputs_.push_back(step.is_plain ? encoded(plain_number(rank, place))
                                      : oracle::input_at(recipe_, rank, step.window + place));
  }
  for (u64 place = 0; place < step.period && reduces(step.call.collective); ++place) {
    u64 total = plain_number(0, place);
    for (u32 rank = 1; rank < recipe_.ranks; ++rank) {
      const u64 term = plain_number(rank, place);
      const Op op = step.call.op;
      total = op == Op::sum    ? total + term
              : op == Op::prod ? total * term
              : op == Op::min  ? std::min(total, term)
                               : std::max(total, term);
    }
    results_.push_back(step.is_plain ? oracle::Expectation::exactly(encoded(total))
                                     : oracle::expected_at(recipe_, step.window + place));
  }
}

// Steps differ by their key, so that stale data shows. In a min or max, the ranks take turns to win.
u64 StepData::plain_number(u32 rank, u64 place) const {
  const u64 turn = place + step_.keys[0] % 5;
  if (!reduces(step_.call.collective))
    return 1 + (rank * step_.period + turn) % std::min<u64>(largest_term(step_.call.dtype, 1), 1000);
  if (step_.call.op == Op::prod) return rank == turn % recipe_.ranks ? 2 + turn % 2 : 1;
  const u64 largest = largest_term(step_.call.dtype, recipe_.ranks);
  return 1 + (step_.call.op == Op::sum ? (rank + 1) * (turn + 1) : (rank + turn) % recipe_.ranks + turn) %
                 largest;
}

u64 StepData::input(u32 rank, u64 index) const {
  return step_.period == 0 ? oracle::input_at(recipe_, rank, index)
                           : inputs_[rank * step_.period + index % step_.period];
}

oracle::Expectation StepData::result(u32 rank, u64 index) const {
  if (const Call& call = step_.call; is_scan(call.collective)) {
    return oracle::Expectation::exactly(oracle::scanned(recipe_.format, call.collective, call.op, rank,
                                                        [&](u32 other) { return input(other, index); }));
  }
  return step_.period == 0 ? oracle::expected_at(recipe_, index) : results_[index % step_.period];
}

oracle::Job StepData::job(int rank) const {
  return {.recipe = recipe_,
          .rank = static_cast<u32>(rank),
          .count = step_.call.count,
          .collective = step_.call.collective,
          .root = static_cast<u32>(step_.call.root)};
}

}  // namespace dtest::reproduce
