// Finds the rank or link that a wrong result follows, by repeating its case on other groups. It decides only;
// the caller runs the cases. docs/internals/methods.md gives the rules.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace dtest {

/// The ranks of a communicator, in its order.
using RankOrder = std::vector<int>;

/// What came of running a case on a new communicator, again and again until it went wrong.
struct GroupResult {
  enum class Verdict : std::uint8_t { right, wrong, unknown };

  Verdict verdict = Verdict::unknown;  ///< It is unknown if the case was skipped, or ended early.
  int repeats = 0;
  std::uint64_t symptom = 0;  ///< Equal for results that are wrong alike at each place of the group.
};

/// For `Inquiry::run` to throw.
struct OutOfTime {};

struct Inquiry {
  RankOrder group;                 ///< On which the case failed.
  std::vector<int> ranks;          ///< All that can take part, ascending.
  std::vector<std::string> hosts;  ///< By rank.
  std::vector<int> suspects;
  std::vector<std::vector<int>> blamed;  ///< The ranks and links that earlier experiments have named.
  int most_repeats = 1;                  ///< That one group has time for.
  std::function<GroupResult(const RankOrder&, int repeats)> run;
};

struct Conviction {
  std::vector<int> culprits;
  std::vector<int> link;  ///< Two ranks that the fault needs both of.
  bool follows_no_rank = false;
  bool has_repeated = false;
  std::string text;
};

Conviction convict_by_experiment(const Inquiry& inquiry);

}  // namespace dtest
