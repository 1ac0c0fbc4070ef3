#include "oracle/diagnosis/diagnosis.hpp"

#include <algorithm>
#include <set>

#include "oracle/diagnosis/damage_map.hpp"
#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

/// Damage of this size at an end of the output is more likely about the position than about the sender.
constexpr u64 edge_elements = 256;

}  // namespace

WrongOutput diagnose(const Scene& scene) {
  const Job& job = scene.job;
  const Tally& tally = scene.summary.regions[output];
  WrongOutput clue{.collective = job.collective,
                   .ranks = static_cast<int>(job.recipe.ranks),
                   .count = job.count,
                   .elements = job.output_count(),
                   .first = tally.first(),
                   .last = tally.last,
                   .at_edge = tally.wrong <= edge_elements &&
                              (tally.first() == 0 || tally.last + 1 == job.output_count())};

  Samples samples = take_samples(scene);
  clue.wrong = tally.wrong;
  clue.map = map_damage(scene, samples);
  const bool any_unused =
      std::erase_if(samples, [](const Sample& sample) { return !sample.origin.written; }) > 0;
  if (samples.empty()) {
    // With no sample at all, the output has changed since it was checked.
    if (any_unused) clue.hypotheses.push_back({Diagnosis::unused_buffer, true});
    return clue;
  }
  if (job.recipe.rule == Rule::move) {
    std::set<int> sources;
    for (const Sample& sample : samples) sources.insert(scene.world_rank(sample.origin.rank));
    clue.sources.assign(sources.begin(), sources.end());
  }

  if (std::ranges::all_of(samples, [&](const Sample& s) { return s.got == output_before(job, s.index); })) {
    // Poison is unlike any result. In place, the old value is an input, which a wrong min or max may be too.
    const bool has_poison =
        std::ranges::any_of(samples, [&](const Sample& s) { return !job.lies_on_input(s.index); });
    const bool adds =
        job.recipe.rule != Rule::special && job.recipe.op != Op::min && job.recipe.op != Op::max;
    const auto bits = static_cast<double>(samples.size() * (adds ? job.recipe.format.width() / 2 : 1));
    clue.hypotheses.push_back({Diagnosis::unwritten, has_poison || is_strong(bits, 1)});
    if (has_poison) return clue;
  }
  guess_at_saturation(scene, samples, clue.hypotheses);
  guess_at_zeros(scene, samples, clue.hypotheses);
  // Sentinels repeat, so they would fit many ranks and places. These guesses know no partial reductions.
  if (job.recipe.sentinels == 0 && !is_scan(job.collective)) {
    if (job.recipe.rule != Rule::move) guess_at_contributions(scene, samples, clue.hypotheses);
    guess_at_strays(scene, samples, clue.hypotheses);
  }
  guess_at_overflow(scene, samples, clue.hypotheses);
  guess_at_damage(scene, samples, clue.hypotheses);
  return clue;
}

}  // namespace dtest::oracle
