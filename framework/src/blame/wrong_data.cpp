#include "blame/wrong_data.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "blame/statements.hpp"
#include "core/calls.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

using Ranks = std::vector<int>;

/// With fewer right elements elsewhere, a fault that depends on the data may have hit one rank by luck.
constexpr u64 enough_right_elements = 16;

/// A failure keeps the damage of so many ranks, whatever the size of the job.
constexpr std::size_t most_pictured = 16;

/// The clues of all ranks, taken together.
struct Facts {
  WrongOutput clue;
  Ranks seen;
  Ranks sources;
  Hypothesis guess;
  bool ambiguous = false;  ///< It fits a sender and a receiver alike.

  [[nodiscard]] bool is_minority() const { return 2 * std::ssize(seen) < clue.ranks; }
  [[nodiscard]] bool saw(int rank) const { return std::ranges::binary_search(seen, rank); }
  [[nodiscard]] bool caused_by(std::initializer_list<Diagnosis> causes) const {
    return std::ranges::count(causes, guess.cause) > 0;
  }
};

/// The explanations that fit on every rank, each strong if it is so on any.
std::vector<Hypothesis> common_guesses(const std::vector<WrongOutputSeen>& sightings) {
  std::vector<Hypothesis> common = sightings.front().finding->clue.hypotheses;
  for (const WrongOutputSeen& sighting : sightings) {
    const std::vector<Hypothesis>& own = sighting.finding->clue.hypotheses;
    std::vector<Hypothesis> kept;
    for (Hypothesis guess : common) {
      const auto same = std::ranges::find_if(own, [&](const Hypothesis& other) {
        return other.cause == guess.cause && other.suspect == guess.suspect;
      });
      if (same == own.end()) continue;
      guess.strong |= same->strong;
      guess.foreign |= same->foreign;
      guess.local &= same->local;
      kept.push_back(std::move(guess));
    }
    common = std::move(kept);
  }
  return common;
}

Hypothesis choose(const std::vector<Hypothesis>& hypotheses) {
  const auto best = std::ranges::find(hypotheses, true, &Hypothesis::strong);
  if (best == hypotheses.end()) return {};
  // These two describe the damage without predicting it, so any rival is as likely.
  if ((best->cause == Diagnosis::flipped || best->cause == Diagnosis::precision) &&
      best != hypotheses.begin())
    return {};
  Hypothesis chosen = *best;
  for (const Hypothesis& rival : hypotheses) {
    if (!rival.strong || best->suspect < 0 || rival.suspect < 0 || rival.suspect == best->suspect) continue;
    if (rival.cause != best->cause) return {};
    chosen.suspect = -1;
  }
  return chosen;
}

Ranks suspects_in_reduction(const Facts& facts) {
  const int suspect = facts.guess.suspect;
  if (facts.ambiguous) return {};
  if (suspect >= 0) return {suspect};
  if (!facts.is_minority()) return {};
  if (facts.clue.collective == Collective::all_reduce) return facts.seen;
  // Any sender could have spoilt one element of a sum. In a reduce, no rank shows how to scale it right.
  const bool own_doing =
      facts.guess.local || facts.caused_by({Diagnosis::unwritten, Diagnosis::stale, Diagnosis::misplaced}) ||
      (facts.guess.cause == Diagnosis::unscaled && facts.clue.collective != Collective::reduce);
  return own_doing ? facts.seen : Ranks{};
}

bool sender_did_it(const Facts& facts) {
  if (facts.sources.size() != 1) return false;
  const WrongOutput& clue = facts.clue;
  const bool own_copy_wrong = facts.saw(facts.sources.front());
  const auto receivers = std::ssize(facts.seen) - (own_copy_wrong ? 1 : 0);
  if (receivers < 2 || facts.guess.foreign) return false;
  // These are about the place in the output, which every receiver has.
  const bool positional = facts.guess.cause == Diagnosis::unwritten || clue.at_edge;
  if (only_root_sends(clue.collective)) {
    const bool mixed_up = clue.collective == Collective::scatter && facts.guess.cause == Diagnosis::misplaced;
    return !positional && (receivers == clue.ranks - 1 || mixed_up);
  }
  if (clue.collective == Collective::all_gather && facts.is_minority()) return false;
  return !own_copy_wrong || !positional;
}

Ranks suspects_in_move(const Facts& facts) {
  const Collective collective = facts.clue.collective;
  const bool is_luck = facts.clue.count * static_cast<u64>(facts.clue.ranks - 1) < enough_right_elements;
  if (sender_did_it(facts)) return is_luck ? Ranks{} : facts.sources;
  if (!facts.is_minority()) return {};
  // Most ranks got the very same data intact.
  if (collective == Collective::broadcast || collective == Collective::all_gather) return facts.seen;
  // One sender among several may have sent nothing. The root of a scatter is seen to serve the others.
  if (facts.guess.cause == Diagnosis::unwritten && collective == Collective::scatter) return facts.seen;
  const bool receivers_doing = facts.sources.size() > 1 || facts.sources == facts.seen;
  return facts.seen.size() == 1 && receivers_doing && (!is_luck || facts.guess.cause == Diagnosis::unwritten)
             ? facts.seen
             : Ranks{};
}

Ranks suspects_of(const Facts& facts) {
  if (facts.clue.ranks < 2) return {};
  if (facts.guess.cause == Diagnosis::unused_buffer)
    return std::ssize(facts.seen) < facts.clue.ranks ? facts.seen : Ranks{};
  // A scan passes each error on, and shares may be empty, so who saw the error says nothing of who made it.
  if (is_scan(facts.clue.collective) || has_shares(facts.clue.collective))
    return facts.guess.suspect >= 0 && !facts.ambiguous ? Ranks{facts.guess.suspect} : Ranks{};
  return reduces(facts.clue.collective) ? suspects_in_reduction(facts) : suspects_in_move(facts);
}

std::string what_happened(const Facts& facts, const std::vector<RankInfo>& ranks) {
  const int suspect = facts.guess.suspect;
  const std::string whose =
      suspect < 0 ? "a rank's contribution" : "the contribution of " + introduce({suspect}, ranks);
  switch (facts.guess.cause) {
    case Diagnosis::unwritten: return "the output was never written in";
    case Diagnosis::unused_buffer: return "a write to memory that the call must leave alone, in";
    case Diagnosis::unscaled:
      return suspect < 0 ? "an unscaled average, the plain sum, in"
                         : whose + " to the average is unscaled in";
    case Diagnosis::saturated: return "saturation in";
    case Diagnosis::stale:
      return suspect < 0 ? "stale data from an earlier call in"
                         : whose + " is stale data from an earlier call in";
    case Diagnosis::misplaced: return "a block from the wrong rank or offset in";
    case Diagnosis::missing: return whose + " is missing from";
    case Diagnosis::doubled: return whose + " is counted twice in";
    case Diagnosis::precision: return "lost precision in";
    case Diagnosis::flipped: return "a flipped bit in";
    case Diagnosis::zeros: return "nothing but zeros in";
    case Diagnosis::overflowed: return "an overflow in";
    default: return "unexplained wrong values in";
  }
}

std::string headline(const Facts& facts, const std::vector<RankInfo>& ranks) {
  const WrongOutput& clue = facts.clue;
  std::string text = what_happened(facts, ranks);
  text += clue.first == clue.last ? fmt::format(" element {}", clue.first)
                                  : fmt::format(" elements {}..{}", clue.first, clue.last);
  if (!facts.guess.detail.empty()) text += " (" + facts.guess.detail + ")";
  if (facts.sources.size() == 1) text += ", in the data from " + introduce(facts.sources, ranks);
  if (std::ssize(facts.seen) == clue.ranks && clue.ranks > 1)
    return text +
           (clue.ranks == 2 ? ", seen on both ranks" : fmt::format(", seen on all {} ranks", clue.ranks));
  return text + ", seen on " + introduce(facts.seen, ranks);
}

/// Where not all ranks can be kept, one of each pattern comes first, and then the suspects.
std::vector<Damage> picture(const std::vector<WrongOutputSeen>& sightings, const Ranks& suspects) {
  std::set<std::tuple<bool, u64, u64, std::string_view>> patterns;
  std::vector<std::pair<int, const WrongOutputSeen*>> ranked;
  for (const WrongOutputSeen& sighting : sightings) {
    const WrongOutput& clue = sighting.finding->clue;
    if (clue.map.empty() || (!ranked.empty() && ranked.back().second->rank == sighting.rank)) continue;
    const bool is_suspect = std::ranges::binary_search(suspects, sighting.rank);
    const bool is_new = patterns.emplace(is_suspect, clue.first, clue.last, clue.map).second;
    ranked.emplace_back((is_new ? 0 : 2) + (is_suspect ? 0 : 1), &sighting);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), most_pictured));
  std::vector<Damage> kept;
  for (const auto& [priority, sighting] : ranked) {
    const WrongOutput& clue = sighting->finding->clue;
    kept.push_back({sighting->rank, clue.elements, clue.first, clue.last, clue.wrong, clue.map});
  }
  std::ranges::sort(kept, {}, &Damage::rank);
  return kept;
}

}  // namespace

Failure judge_wrong_output(std::vector<WrongOutputSeen> sightings, const std::vector<RankInfo>& ranks) {
  // A rank keeps only its first few findings, so only the earliest trial is sure to have all its witnesses.
  const auto trial_of = [](const WrongOutputSeen& sighting) {
    return std::pair{sighting.finding->clue.trial, sighting.finding->clue.team};
  };
  Statements everyone;
  for (const WrongOutputSeen& sighting : sightings) everyone.add(sighting.rank, "");
  const auto earliest = trial_of(std::ranges::min(sightings, {}, trial_of));
  const bool others =
      std::erase_if(sightings, [&](const WrongOutputSeen& s) { return trial_of(s) != earliest; }) > 0;

  const std::vector<Hypothesis> hypotheses = common_guesses(sightings);
  Facts facts{.clue = sightings.front().finding->clue, .guess = choose(hypotheses)};
  // An old minimum is some rank's old input too.
  facts.ambiguous =
      facts.guess.cause == Diagnosis::stale && std::ranges::any_of(hypotheses, [&](const Hypothesis& rival) {
        return rival.cause == Diagnosis::stale && (rival.suspect < 0) != (facts.guess.suspect < 0);
      });
  if (facts.ambiguous) facts.guess.suspect = -1;
  Statements texts;
  std::set<int> sources;
  for (const auto& [rank, finding] : sightings) {
    texts.add(rank, finding->text);
    sources.insert(finding->clue.sources.begin(), finding->clue.sources.end());
    facts.clue.first = std::min(facts.clue.first, finding->clue.first);
    facts.clue.last = std::max(facts.clue.last, finding->clue.last);
    facts.clue.at_edge |= finding->clue.at_edge;
  }
  facts.seen = texts.ranks();
  facts.sources.assign(sources.begin(), sources.end());

  std::set<std::string> fits;
  for (const Hypothesis& guess : hypotheses) {
    if (facts.guess.cause == Diagnosis::unexplained) fits.insert(name(guess.cause));
  }
  const Ranks suspects = suspects_of(facts);
  return {
      .kind = Kind::wrong_data,
      .site = name(facts.guess.cause),

      .seen_by = everyone.ranks(),
      .message = fmt::format(
          "{}{}\n{}{}", headline(facts, ranks),
          fits.empty() ? "" : fmt::format("; too few to be sure of: {}", fmt::join(fits, ", ")),
          texts.render(ranks, Statements::few), others ? "\nother calls of this case went wrong too" : ""),
      .known = sightings.front().finding->known,
      .fits = {fits.begin(), fits.end()},
      .suspects = suspects,
      .damage = picture(sightings, suspects),
      .call = sightings.front().finding->call,
      .diagnosis = facts.guess.cause};
}

}  // namespace dtest
