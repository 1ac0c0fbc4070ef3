#include "blame/output.hpp"

#include <algorithm>
#include <set>

#include "blame/statements.hpp"

namespace dtest {

void attach_output(std::vector<Failure>& failures, const std::vector<RankState>& states,
                   const std::vector<RankInfo>& ranks) {
  if (failures.empty()) return;
  std::set<int> culprits;
  for (const Failure& failure : failures) {
    culprits.insert(failure.culprits.begin(), failure.culprits.end());
    culprits.insert(failure.suspects.begin(), failure.suspects.end());
  }
  std::set<std::string_view> blamed_texts;
  for (const RankState& state : states) {
    if (culprits.contains(state.rank)) blamed_texts.insert(state.output);
  }
  // Apart, so that many other ranks cannot crowd out the culprits.
  Statements blamed;
  Statements others;
  for (const RankState& state : states) {
    if (!state.output.empty())
      (blamed_texts.contains(state.output) ? blamed : others).add(state.rank, state.output);
  }
  const auto counts = std::find_if(failures.rbegin(), failures.rend(),
                                   [](const Failure& failure) { return failure.known.empty(); });
  std::string& message = (counts == failures.rend() ? failures.back() : *counts).message;
  constexpr std::size_t most_shown = 4;
  for (const Statements* part : {&blamed, &others}) {
    if (!part->all().empty()) message += "\n" + part->render(ranks, most_shown);
  }
}

}  // namespace dtest
