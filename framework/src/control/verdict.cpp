#include "control/verdict.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "control/statements.hpp"
#include "core/text.hpp"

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

Failure mismatch(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks) {
  Statements sides;
  Statements signatures;  // One call made from two lines is no disagreement.
  for (const RankState& state : states) {
    sides.add(state.rank, where_it_stopped(state));
    signatures.add(state.rank, std::to_string(state.signature));
  }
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

/// Results within their bound still have to be the same on every rank that checked as many.
void compare_digests(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks,
                     std::vector<Failure>& failures) {
  std::map<int, Statements> by_count;
  for (const RankState& state : states) {
    by_count[state.digests].add(state.rank, fmt::format("output checksum {:016x}", state.digest));
  }
  for (const auto& [count, digests] : by_count) {
    if (digests.all().size() < 2) continue;
    failures.push_back({Kind::wrong_data, "outputs differ between ranks", digests.dissenters(),
                        digests.ranks(),
                        "every output is within its error bound, but the ranks did not get the same bits\n" +
                            digests.render(ranks)});
  }
}

}  // namespace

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
  };
  std::vector<Site> sites;
  std::map<std::tuple<Kind, std::string_view, std::string_view>, std::size_t> places;
  for (const RankState& state : states) {
    for (const Finding& finding : state.findings) {
      const auto [place, is_new] =
          places.try_emplace({finding.kind, finding.site, finding.known}, sites.size());
      if (is_new) sites.push_back({&finding, {}});
      sites[place->second].texts.add(state.rank, finding.text);
    }
  }

  std::vector<Failure> failures;
  for (const auto& [first, texts] : sites) {
    Failure failure{first->kind, first->site, {}, texts.ranks(), texts.render(ranks), "", first->known};
    // When many ranks received something wrong, the sender may be the one that did not.
    const std::size_t seen = failure.seen_by.size();
    if ((first->received ? 2 * seen : seen) < group_size) failure.culprits = failure.seen_by;
    failures.push_back(std::move(failure));
  }
  return failures;
}

Outcome judge_case(const std::vector<RankState>& states, const std::vector<RankInfo>& ranks) {
  Outcome outcome;
  std::vector<Failure>& failures = outcome.failures = fold_findings(states, states.size(), ranks);
  const bool agreed =
      std::ranges::count(states, states.front().signature, &RankState::signature) == std::ssize(states);
  if (any_ended(states, Ending::left_early) && !failures.empty()) {
    failures.back().message += aftermath(states, ranks);
  } else if (!agreed || any_ended(states, Ending::released) || any_ended(states, Ending::left_early)) {
    failures.push_back(mismatch(states, ranks));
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
  } else if (states.front().ending == Ending::skipped) {
    outcome.status = Status::skipped;
    const std::string where = mention_subcases(states.front());
    outcome.reason =
        states.front().reason + where + (where.empty() ? "" : "; any later subcases did not run");
  } else {
    outcome.status = Status::passed;
  }
  return outcome;
}

}  // namespace dtest
