#include "blame/abridge.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "util/text.hpp"

namespace dtest {
namespace {

constexpr std::size_t bytes_of_all_ranks = std::size_t{32} << 20;

/// About what a finding or a guess takes in a message, beside its texts.
constexpr std::size_t record_bytes = 100;

constexpr std::size_t longest_cut = 16384;
/// Rather than cut texts shorter than this, a site gives up its further findings.
constexpr std::size_t readable_cut = 512;
constexpr std::size_t shortest_cut = 64;

std::size_t share_among(std::size_t ranks) { return bytes_of_all_ranks / std::max<std::size_t>(ranks, 1); }

/// Calls `visit(text)` for each text whose length is up to the test, but for its output.
template <class Visit>
void each_text(RankState& state, Visit visit) {
  for (Finding& finding : state.findings) visit(finding.text);
  for (std::string& note : state.notes) visit(note);
  for (std::string& subcase : state.subcases) visit(subcase);
  visit(state.reason);
}

/// There is one output, and it may be all that explains a failure.
std::size_t output_cut(std::size_t cut) { return 4 * cut; }

std::size_t size_when_cut(RankState& state, std::size_t cut) {
  std::size_t bytes = std::min(state.output.size(), output_cut(cut));
  each_text(state, [&](const std::string& text) { bytes += std::min(text.size(), cut); });
  for (const Finding& finding : state.findings)
    bytes += finding.site.size() + record_bytes * (1 + finding.clue.hypotheses.size());
  return bytes;
}

void keep_first_of_each_site(std::vector<Finding>& findings) {
  std::set<std::tuple<Kind, std::string, std::string>> seen;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    if (seen.emplace(finding.kind, finding.site, finding.known).second) kept.push_back(std::move(finding));
  }
  findings = std::move(kept);
}

std::string end_of(const std::string& text, std::size_t bytes) {
  std::size_t first = text.size() - bytes;
  while (first < text.size() && (text[first] & 0xc0) == 0x80) ++first;  // within a UTF-8 character
  return "... " + text.substr(first);
}

}  // namespace

RankState abridged(RankState state, std::size_t ranks) {
  const std::size_t share = share_among(ranks);
  if (size_when_cut(state, bytes_of_all_ranks) <= share) return state;
  if (size_when_cut(state, readable_cut) > share) keep_first_of_each_site(state.findings);
  // Powers of two, so that ranks with the same text mostly cut it alike, and it still folds.
  std::size_t cut = longest_cut;
  while (cut > shortest_cut && size_when_cut(state, cut) > share) cut /= 2;
  each_text(state, [&](std::string& text) {
    if (text.size() > cut) text = printable(text, cut);
  });
  if (state.output.size() > output_cut(cut)) state.output = end_of(state.output, output_cut(cut));
  return state;
}

Fault abridged(Fault fault, std::size_t ranks) {
  // The verdict holds a few copies of each.
  const std::size_t cut = std::max(share_among(ranks) / 4, readable_cut);
  if (fault.text.size() > cut) fault.text = printable(fault.text, cut);
  return fault;
}

}  // namespace dtest
