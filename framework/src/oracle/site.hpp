// The random numbers of one element, from which every rank derives its input and the result.
#pragma once

#include "oracle/recipe.hpp"
#include "util/hash.hpp"

// For a GPU: before a loop that is not worth unrolling, and a function that is not worth inlining.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define DTEST_ROLLED _Pragma("unroll 1")
#define DTEST_CALLED __noinline__
#else
#define DTEST_ROLLED
#define DTEST_CALLED
#endif

namespace dtest::oracle {

inline constexpr u32 golden = 0x9e3779b9U;

/// `condition ? yes : no` without a branch, which the compiler might not vectorise.
template <class Word>
DTEST_HD inline Word pick(bool condition, Word yes, Word no) {
  return no ^ ((yes ^ no) & (Word{0} - Word{condition}));
}

class Site {
 public:
  /// The index comes in halves so that a host loop can count in 32-bit vector lanes. `turn` is the low half
  /// times `golden`, which such a loop gets by adding, and which does the first half of the mixing.
  DTEST_HD Site(const Recipe& recipe, u32 index_high, u32 turn)
      : seed_(stir(turn + recipe.key0, 0x85ebca6bU) ^ (recipe.key1 + index_high * golden)),
        // A golden-ratio sequence makes each rank lead in any 3n consecutive elements, and has no
        // period that could line up with vector lanes or chunks.
        phase_(turn + recipe.key2),
        lead_(((phase_ >> 16) * recipe.ranks) >> 16),
        index_high_(index_high),
        turn_(turn) {}

  DTEST_HD Site(const Recipe& recipe, u64 index)
      : Site(recipe, static_cast<u32>(index >> 32), static_cast<u32>(index) * golden) {}

  /// The recipe in which turn 0 gives the site that `turn` gives in this one, which saves a loop an addition.
  DTEST_HD static Recipe turned(Recipe recipe, u32 turn) {
    recipe.key0 += turn;
    recipe.key2 += turn;
    return recipe;
  }

  [[nodiscard]] DTEST_HD u32 index_mod_4() const {
    static_assert(golden % 4 == 1);
    return turn_ % 4;
  }

  /// The site so many `elements` earlier, which must have the same high half.
  [[nodiscard]] DTEST_HD Site before(const Recipe& recipe, u32 elements) const {
    return {recipe, index_high_, turn_ - elements * golden};
  }

  /// For a loop that works out its seeds beforehand.
  [[nodiscard]] DTEST_HD Site with_seed(u32 seed) const {
    Site site = *this;
    site.seed_ = seed;
    return site;
  }

  /// The cheapest random word.
  template <class Word = u32>
  [[nodiscard]] DTEST_HD Word seed() const {
    if constexpr (sizeof(Word) == 4) {
      return seed_;
    } else {
      const u64 spread = u64{seed_} * golden;
      return spread ^ (spread << 32);
    }
  }

  /// A random word. Each `stream` gives an independent one.
  template <class Word = u32>
  [[nodiscard]] DTEST_HD Word draw(u32 stream) const {
    const u32 salted = seed_ + stream * golden;
    const u32 low = stir(salted, 0x2c1b3c6dU);
    if constexpr (sizeof(Word) == 4) {
      return low;
    } else {
      return (Word{stir(salted, 0x297a2d39U)} << 32) | low;
    }
  }

  /// All ones, or 0 if `rank` has position 0. A loop divides once, and is left with
  /// one comparison.
  template <class Word = u32>
  [[nodiscard]] DTEST_HD Word unless_led_by(const Recipe& recipe, u32 rank) const {
    const u32 first = ((rank << 16) + recipe.ranks - 1) / recipe.ranks << 16;
    const u32 last = (rank << 16 | 0xffff) / recipe.ranks << 16 | 0xffff;
#ifdef __CUDA_ARCH__
    return Word{0} - Word{phase_ - first > last - first};
#else
    // The same with signs, as AVX2 has no other comparison.
    constexpr u32 sign = 1U << 31;
    return Word{0} - Word{static_cast<std::int32_t>(phase_ + (sign - first)) >
                          static_cast<std::int32_t>(last + sign - first)};
#endif
  }

  /// How far `rank` stands behind this element's lead rank. Ranks take their roles by position.
  [[nodiscard]] DTEST_HD u32 position(const Recipe& recipe, u32 rank) const {
    return rank - lead_ + (rank < lead_ ? recipe.ranks : 0);
  }

  [[nodiscard]] DTEST_HD u32 rank_at(const Recipe& recipe, u32 position) const {
    return position + lead_ - (position + lead_ >= recipe.ranks ? recipe.ranks : 0);
  }

 private:
  /// Half of a hash, which is enough for a seed that is already mixed.
  DTEST_HD static u32 stir(u32 x, u32 multiplier) {
    x = (x ^ (x >> 15)) * multiplier;
    return x ^ (x >> 16);
  }

  u32 seed_;
  u32 phase_;
  u32 lead_;
  u32 index_high_;
  u32 turn_;
};

DTEST_HD inline double magnitude(double value) { return pun<double>(pun<u64>(value) << 1 >> 1); }

/// What an output element has to be.
struct Expectation {
  enum class Match : std::uint8_t { bits, within, any_nan, any_zero };

  Match match = Match::bits;
  u64 bits = 0;
  double center = 0;
  double radius = 0;

  DTEST_HD static Expectation exactly(u64 value) { return {Match::bits, value}; }
  DTEST_HD static Expectation within(double middle, double distance) {
    return {Match::within, 0, middle, distance};
  }

  [[nodiscard]] DTEST_HD bool accepts(const Format& format, u64 actual) const {
    if (match == Match::bits) return actual == bits;
    if (match == Match::any_nan) return format.is_nan(actual);
    if (match == Match::any_zero) return (actual & ~format.sign_bit()) == 0;
    const double error = decode_float(format, actual) - center;
    return magnitude(error) <= radius;
  }
};

inline constexpr u64 stripes = 0xa5a5a5a5a5a5a5a5ULL;

/// Bits that are neither zero nor `expected`.
template <class Word>
DTEST_HD inline Word poison_for(const Format& format, Word expected) {
  return (expected ^ static_cast<Word>(stripes & format.mask())) | 1;
}

}  // namespace dtest::oracle
