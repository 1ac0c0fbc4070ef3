// The data of calls that do no arithmetic: random bits, unrelated between ranks and between elements.
#pragma once

#include "oracle/site.hpp"

namespace dtest::oracle {

template <class Word, bool Float>
struct MoveRule {
  static constexpr bool moves = true;

  DTEST_HD static Word input(const Recipe& recipe, const Site& site, u32 rank) {
    const Format& format = recipe.format;
    const Word bits = site.draw<Word>(rank) & static_cast<Word>(format.mask());
    if constexpr (!Float) return bits;
    // The top bit of the exponent turns any other float into a normal number.
    const auto sign = static_cast<Word>(format.sign_bit());
    const auto least = static_cast<Word>(format.smallest_normal());
    const bool normal = (bits & (sign - 1)) - least <= static_cast<Word>(format.largest) - least;
    return bits ^ pick<Word>(normal, 0, (sign >> 1) & (Word{recipe.any_bits} - 1));
  }
};

template <class Rule>
concept Moves = Rule::moves;

/// What `rank` holds where the call must not write. Never 0.
template <class Word>
DTEST_HD inline Word filler(const Recipe& recipe, const Site& site, u32 rank) {
  const Word bits = site.draw<Word>(max_ranks + rank) & static_cast<Word>(recipe.format.mask());
  return bits | Word{bits == 0};
}

}  // namespace dtest::oracle
