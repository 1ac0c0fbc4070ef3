// Values that would be right somewhere else: in another call, from another rank, or at another offset.
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include <fmt/format.h>

#include "oracle/diagnosis/diagnosis.hpp"
#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

/// How far the search for a shifted value goes element by element. Beyond, it tries round offsets only.
constexpr u64 near = 64;

/// The information in an element that equals a given one.
double bits_in(const Recipe& recipe) {
  if (recipe.rule == Rule::special) return 0.5;
  return recipe.format.width() * (recipe.bounded() || recipe.op == Op::prod ? 0.25 : 0.75);
}

/// Averages and products of narrow types take few values, which shows in how often right ones are equal.
double bits_in_results(const Recipe& recipe) {
  if (recipe.rule == Rule::move || recipe.bounded() || recipe.format.bytes > 2) return bits_in(recipe);
  constexpr u64 draws = 64;
  std::map<u64, double> counts;
  double equal_pairs = 1;
  for (u64 index = 0; index < draws; ++index) equal_pairs += counts[expected_at(recipe, index).bits]++;
  return std::min(bits_in(recipe), std::log2(draws * (draws - 1) / 2.0 / equal_pairs));
}

void guess_at_other_calls(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  for (const Neighbour& neighbour : scene.neighbours) {
    const Job& other = neighbour.job;
    if (other.recipe.format.bytes != scene.job.recipe.format.bytes) continue;
    const auto was_output = [&](const Sample& sample) {
      return sample.index < other.output_count() &&
             expected_output(other, sample.index).accepts(other.recipe.format, sample.got);
    };
    const auto was_sent = [&](const Sample& sample) {
      return scene.job.recipe.rule == Rule::move && sample.origin.rank < other.recipe.ranks &&
             input_at(other.recipe, sample.origin.rank, sample.origin.index) == sample.got;
    };
    if (!std::ranges::all_of(samples, was_output) && !std::ranges::all_of(samples, was_sent)) continue;
    const double bits = static_cast<double>(samples.size()) * bits_in_results(other.recipe);
    hypotheses.push_back({neighbour.earlier ? Diagnosis::stale : Diagnosis::misplaced,
                          is_strong(bits, scene.neighbours.size()), -1,
                          neighbour.earlier ? "" : "the data of a later call"});
    return;
  }
}

/// Where a sample's value might have come from, relative to where it should have. Offsets wrap.
struct Stray {
  u32 rank;
  u64 offset;
};

std::vector<Stray> strays_for(const Job& job, const Sample& sample) {
  const u32 ranks = job.recipe.ranks;
  const u32 sender = sample.origin.rank;
  std::vector<Stray> strays;
  const auto both_ways = [&](u64 offset) {
    strays.insert(strays.end(), {{sender, offset}, {sender, 0 - offset}});
  };
  for (u32 rank = 0; rank < ranks; ++rank) {
    const u64 to_block = (rank - u64{job.rank}) * job.count;
    if (job.recipe.rule == Rule::move) strays.push_back({rank, 0});
    if (!input_has_blocks(job.collective)) continue;
    strays.push_back({sender, to_block});
    if (job.recipe.rule != Rule::move) continue;
    strays.push_back({job.rank, to_block});
    if (job.collective != Collective::all_to_all_v) continue;
    strays.push_back({rank, share_of(job, rank, job.rank).sent_at - share_of(job, sender, job.rank).sent_at});
  }
  for (u64 offset = 1; offset <= near; ++offset) both_ways(offset);
  for (u64 offset = 2 * near; offset < job.count; offset *= 2) both_ways(offset);
  for (const u64 parts : {u64{2}, u64{4}, u64{ranks}}) {
    for (const u64 chunk : {job.count / parts, job.count / parts + 1}) {
      both_ways(chunk);
      both_ways(job.count - chunk);
    }
  }
  // An output that is shifted as a whole has its neighbour's elements at the edges of each block.
  if (output_has_blocks(job.collective)) {
    for (u64 offset = 1; offset <= std::min(near, job.count); ++offset) {
      strays.push_back({(sender + 1) % ranks, offset - job.count});
      strays.push_back({(sender + ranks - 1) % ranks, job.count - offset});
    }
  }
  return strays;
}

bool explains(const Job& job, Stray stray, const Sample& sample) {
  const u64 index = sample.origin.index + stray.offset;
  if (index >= (input_has_blocks(job.collective) ? job.count_of(true) : job.count)) return false;
  if (job.recipe.rule == Rule::move) return input_at(job.recipe, stray.rank, index) == sample.got;
  return expected_at(job.recipe, index).accepts(job.recipe.format, sample.got);
}

std::string describe(const Scene& scene, const Sample& sample, Stray stray) {
  const u64 index = sample.origin.index + stray.offset;
  if (scene.job.recipe.rule != Rule::move)
    return fmt::format("[{}] holds the result for input element {}", sample.index, index);
  return fmt::format("[{}] holds element {} of rank {}, not element {} of rank {}", sample.index, index,
                     scene.world_rank(stray.rank), sample.origin.index, scene.world_rank(sample.origin.rank));
}

/// Covers the samples with a few strays, each paying for the search that found it. A shift leaves a few
/// elements at the edge that come from nowhere.
void guess_at_other_places(const Scene& scene, Samples left, std::vector<Hypothesis>& hypotheses) {
  const Job& job = scene.job;
  const std::size_t all = left.size();
  const double bits_each = bits_in_results(job.recipe);
  std::optional<Hypothesis> guess;
  double bits = 0;
  for (std::size_t unexplained = 0; !left.empty();) {
    const Sample lead = left.front();
    const std::vector<Stray> strays = strays_for(job, lead);
    const auto covered_by = [&](Stray stray) {
      return [&, stray](const Sample& s) {
        return s.origin.rank == lead.origin.rank && explains(job, stray, s);
      };
    };
    std::pair<std::ptrdiff_t, Stray> best{};
    for (const Stray stray : strays) {
      if (!explains(job, stray, lead)) continue;
      if (const auto covered = std::ranges::count_if(left, covered_by(stray)); covered > best.first)
        best = {covered, stray};
    }
    // With few possible values, some offset fits a few of any elements.
    const auto from_sender =
        std::ranges::count(left, lead.origin.rank, [](const Sample& s) { return s.origin.rank; });
    if (best.first == 0 || (bits_each < 12 && 3 * best.first < from_sender)) {
      if (++unexplained > all / 8) return;
      left.erase(left.begin());
      continue;
    }
    std::erase_if(left, covered_by(best.second));
    bits += static_cast<double>(best.first) * bits_each - static_cast<double>(std::bit_width(strays.size()));
    if (!guess || (best.first > 1 && !guess->strong))
      guess = Hypothesis{Diagnosis::misplaced, best.first > 1, -1, describe(scene, lead, best.second)};
    guess->foreign |= best.second.rank != lead.origin.rank;
  }
  if (!guess || !is_strong(bits, 1)) return;
  guess->strong = true;
  hypotheses.push_back(*guess);
}

}  // namespace

void guess_at_strays(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  guess_at_other_calls(scene, samples, hypotheses);
  if (scene.job.recipe.rule != Rule::special) guess_at_other_places(scene, samples, hypotheses);
}

}  // namespace dtest::oracle
