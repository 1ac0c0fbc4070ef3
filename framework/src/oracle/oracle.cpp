#include "oracle/oracle.hpp"

#include "oracle/walk.hpp"

namespace dtest::oracle {

u64 input_at(const Recipe& recipe, u32 rank, u64 index) { return input_of(recipe, rank, index); }

Expectation expected_at(const Recipe& recipe, u64 index) {
  if (recipe.sentinels != 0) return Sentinels::expect(recipe, index);
  return visit_reduction(recipe, [&](auto rule) { return rule.expect(recipe, Site{recipe, index}); });
}

Expectation expected_output(const Job& job, u64 index) { return expectation_of(job, index); }

u64 output_before(const Job& job, u64 index) {
  if (job.lies_on_input(index)) return input_at(job.recipe, job.rank, job.input_under(index));
  return poison_of(job, index);
}

Blocks blocks_of(const Job& job, Region buffer) {
  Blocks blocks;
  for (u32 peer = 0; peer < job.recipe.ranks; ++peer) {
    if (has_shares(job.collective)) {
      const u32 number = job.share_number(peer);
      blocks.push_back({job.share_start(number), job.share_start(number + 1) - job.share_start(number)});
      continue;
    }
    const Share share = buffer == input ? share_of(job, job.rank, peer) : share_of(job, peer, job.rank);
    blocks.push_back({buffer == input ? share.sent_at : share.received_at, share.count});
  }
  return blocks;
}

double scalar_of(const Recipe& recipe, u32 rank) {
  if (recipe.op != Op::premulsum) return 1;
  if (recipe.rule == Rule::random) {
    if (recipe.format.is_float) return RandomRule<u64, true>::scalar(recipe, rank);
    return static_cast<double>(static_cast<std::int64_t>(RandomRule<u64, false>::scalar(recipe, rank)));
  }
  if (recipe.rule == Rule::special) return SpecialRule::scalar(recipe);
  const ExactScalar scalar{recipe, rank, recipe.format.is_float};
  return (scalar.negative != 0 ? -1 : 1) * power_of_two(scalar.log2);
}

}  // namespace dtest::oracle
