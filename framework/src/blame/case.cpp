#include "blame/case.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "blame/statements.hpp"
#include "blame/wrong_data.hpp"

namespace dtest {
namespace {

bool any_ended(const std::vector<RankState>& states, Ending ending) {
  return std::ranges::count(states, ending, &RankState::ending) > 0;
}

std::string last_call(const RankState& state) { return state.calls.empty() ? "no call" : state.calls.back(); }

std::string where_it_stopped(const RankState& state) {
  if (state.ending == Ending::skipped) return "skipped the case: " + state.reason;
  if (state.ending == Ending::released) return "called " + last_call(state) + mention_subcases(state);
  return "finished the test after " + last_call(state) + mention_subcases(state);
}

Statements last_calls(const std::vector<RankState>& states) {
  Statements calls;
  for (const RankState& state : states)
    calls.add(state.rank,
              state.calls.empty() ? "no call" : fmt::format("last calls: {}", fmt::join(state.calls, "; ")));
  return calls;
}

bool is_balanced(const std::vector<RankState>& states) {
  std::uint64_t balance = 0;
  for (const RankState& state : states) balance ^= state.balance;
  return balance == 0;
}

Failure mismatch(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks) {
  Statements sides;
  Statements signatures;  // One call made from two lines is no disagreement.
  for (const RankState& state : states) {
    sides.add(state.rank, where_it_stopped(state));
    signatures.add(state.rank, std::to_string(state.signature));
  }
  if (sides.all().size() == 1) sides = last_calls(states);  // They differ in a call that passed no gate.
  return {Kind::mismatch, "ranks disagree", signatures.dissenters(), sides.ranks(),
          "the ranks did not make the same calls\n" + sides.render(ranks)};
}

/// What became of the rest of the case when a rank left it early.
std::string aftermath(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks) {
  Statements released;
  for (const RankState& state : states) {
    if (state.ending == Ending::released) released.add(state.rank, "released from " + last_call(state));
  }
  std::string text = released.all().empty() ? "" : "\n" + released.render(ranks);
  if (std::ranges::any_of(states, [](const RankState& state) { return !state.subcases.empty(); })) {
    text += "\nthe case stopped here: any later subcases did not run";
  }
  return text;
}

/// An error is these ranks' own only if more ranks have made the same call, and none of them met that error
/// too. Otherwise they may just have been the first to meet it.
bool others_were_spared(const Finding& error, const std::vector<int>& struck,
                        const std::vector<RankState>& states) {
  std::size_t spared = 0;
  for (const RankState& state : states) {
    if (std::ranges::binary_search(struck, state.rank)) continue;
    if (state.ending == Ending::released && !state.reason.empty() && error.text.ends_with(state.reason))
      return false;
    const auto is_the_call = [&](const std::string& call) { return call.ends_with(error.site); };
    if (std::ranges::any_of(state.calls, is_the_call)) ++spared;
  }
  return spared > struck.size();
}

/// Results within their bound still have to be the same on every rank that checked as many.
void compare_digests(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks,
                     std::vector<Failure>& failures) {
  std::map<int, Statements> by_count;
  for (const RankState& state : states) {
    by_count[state.digests].add(state.rank, fmt::format("output checksum {:016x}", state.digest));
  }
  for (const auto& [count, digests] : by_count) {
    if (digests.all().size() < 2) continue;
    failures.push_back({Kind::wrong_data,
                        "outputs differ between ranks",
                        {},
                        digests.ranks(),
                        "every output is within its error bound, but the ranks did not get the same bits\n" +
                            digests.render(ranks)});
    failures.back().suspects = digests.dissenters();
  }
}

}  // namespace

Failure at_latest_call(Failure failure, const std::vector<RankState>& states) {
  for (const RankState& state : states) {
    const bool is_culprit = !failure.culprits.empty() && state.rank == failure.culprits.front();
    if (state.location.line > 0 && (is_culprit || failure.location.line == 0))
      failure.location = state.location;
  }
  return failure;
}

std::string mention_subcases(const RankState& state) {
  if (state.subcases.empty()) return "";
  const std::vector<std::string> earlier{state.subcases.begin(), state.subcases.end() - 1};
  return fmt::format(", in subcase {}{}", state.subcases.back(),
                     earlier.empty() ? "" : fmt::format(" (after {})", fmt::join(earlier, ", ")));
}

std::vector<Failure> fold_findings(const std::vector<RankState>& states, std::size_t group_size,
                                   const std::vector<RankInfo>& ranks) {
  struct Site {
    const Finding* first;
    Statements texts;
    Statements suspects;
    Statements unfed;  ///< The suspects for which no other rank's data can account.
    std::vector<WrongOutputSeen> sightings;
  };
  const bool any_released = any_ended(states, Ending::released);
  std::vector<Site> sites;
  std::map<std::tuple<Kind, std::string_view, std::string_view>, std::size_t> places;
  for (const RankState& state : states) {
    for (const Finding& finding : state.findings) {
      const auto [place, is_new] =
          places.try_emplace({finding.kind, finding.site, finding.known}, sites.size());
      if (is_new) sites.push_back({&finding, {}});
      Site& site = sites[place->second];
      site.texts.add(state.rank, finding.text);
      if (!finding.witness) site.suspects.add(state.rank, "");
      const bool left_others_waiting = finding.kind == Kind::exception && any_released;
      if (!finding.witness && (!finding.had_data || left_others_waiting)) site.unfed.add(state.rank, "");
      if (finding.clue.trial > 0) site.sightings.push_back({state.rank, &finding});
    }
  }

  std::vector<Failure> failures;
  for (const auto& [first, texts, suspects, unfed, sightings] : sites) {
    if (!sightings.empty()) {
      failures.push_back(judge_wrong_output(sightings, ranks));
      continue;
    }
    const std::string message =
        first->kind == Kind::wrong_data ? texts.render(ranks, Statements::few) : texts.render(ranks);
    Failure failure{first->kind, first->site, {}, texts.ranks(), message, "", first->known};
    failure.call = first->call;
    failure.location = first->location;
    failure.is_stray_write = first->is_stray_write;
    // When many ranks received something wrong, the sender may be the one that did not.
    const std::size_t seen = suspects.ranks().size();
    const bool of_library = first->kind == Kind::exception && first->received;
    // A test's own check has a place in its source. What a Trial finds around a buffer, a peer may have
    // written.
    const bool is_trials = first->kind == Kind::wrong_data && first->location.line == 0;
    if ((first->received ? 2 * seen : seen) < group_size &&
        (!of_library || others_were_spared(*first, failure.seen_by, states)))
      (is_trials ? failure.suspects : failure.culprits) = unfed.ranks();
    failures.push_back(std::move(failure));
  }
  return failures;
}

Outcome judge_case(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks) {
  Outcome outcome;
  std::vector<Failure>& failures = outcome.failures = fold_findings(states, states.size(), ranks);
  const bool agreed =
      std::ranges::count(states, states.front().signature, &RankState::signature) == std::ssize(states);
  // Only the ranks of a smaller communicator, or the two ends of a message, may meet a call that cannot be
  // made.
  auto skipper = std::ranges::find(states, true, &RankState::unsupported);
  if (skipper == states.end()) skipper = states.begin();
  if (any_ended(states, Ending::left_early) && !failures.empty()) {
    failures.back().message += aftermath(states, ranks);
  } else if (skipper->unsupported) {
    // The others finished, or were released.
  } else if (!agreed || any_ended(states, Ending::released) || any_ended(states, Ending::left_early)) {
    failures.push_back(at_latest_call(mismatch(states, ranks), states));
  } else if (!is_balanced(states) && states.front().ending != Ending::skipped) {
    const Statements calls = last_calls(states);
    failures.push_back({Kind::mismatch,
                        "unpaired messages",
                        {},
                        calls.ranks(),
                        "what was sent is not what was received: a message has no partner, or one of another "
                        "count or type\n" +
                            calls.render(ranks)});
    failures.back() = at_latest_call(failures.back(), states);
  } else if (std::ranges::count(failures, Kind::wrong_data, &Failure::kind) == 0) {
    compare_digests(states, ranks, failures);
  }

  Statements notes;
  for (const RankState& state : states) {
    for (const std::string& note : state.notes) notes.add(state.rank, note);
  }
  if (!notes.all().empty()) outcome.notes.push_back(notes.render(ranks));

  if (!failures.empty()) {
    const bool all_known = std::ranges::count(failures, "", &Failure::known) == 0;
    outcome.status = all_known ? Status::known : Status::failed;
  } else if (skipper->ending == Ending::skipped) {
    outcome.status = Status::skipped;
    outcome.reason = skipper->reason + mention_subcases(*skipper);
  } else {
    outcome.status = Status::passed;
  }
  return outcome;
}

}  // namespace dtest
