// What one rank makes of a wrong output. Rank 0 weighs the clues of all ranks.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <dtest/calls.hpp>

namespace dtest {

enum class Diagnosis : std::uint8_t {
  unexplained,
  unwritten,
  unused_buffer,
  unscaled,
  saturated,
  stale,
  misplaced,
  missing,
  doubled,
  precision,
  flipped,
  zeros,
  overflowed,
};

/// These are the `site` of a failure, which users' scripts read.
inline constexpr auto diagnosis_names = std::to_array<std::string_view>(
    {"unexplained", "output never written", "write to an unused buffer", "unscaled average", "saturation",
     "stale data", "misplaced block", "missing contribution", "doubled contribution", "lost precision",
     "flipped bit", "zeros", "avoidable overflow"});

inline std::string name(Diagnosis cause) {
  return std::string{diagnosis_names.at(static_cast<std::size_t>(cause))};
}

/// An explanation that fits every wrong element that was looked at. Ranks are world ranks.
struct Hypothesis {
  Diagnosis cause = Diagnosis::unexplained;
  bool strong = false;  ///< Chance would hardly fit as well.
  int suspect = -1;     ///< The rank whose contribution to a reduction it is about.
  std::string detail;
  bool foreign = false;  ///< The data comes from another rank than it should.
  bool local = false;    ///< No single sender could have caused it.
};

struct WrongOutput {
  std::uint64_t team = 0;   ///< Tells communicators apart.
  std::uint64_t trial = 0;  ///< From 1; 0 in a finding that has no clue.
  Collective collective = Collective::all_reduce;
  int ranks = 0;
  std::uint64_t count = 0;
  std::uint64_t elements = 0;  ///< Of the whole output.
  std::uint64_t first = 0;     ///< The range of the wrong elements.
  std::uint64_t last = 0;
  bool at_edge = false;                ///< They are few, and touch an end of the output.
  std::vector<int> sources;            ///< The ranks whose blocks are wrong here, or the first few.
  std::vector<Hypothesis> hypotheses;  ///< The most specific first.
  std::uint64_t wrong = 0;
  std::string map;  ///< As in Damage.
};

}  // namespace dtest
