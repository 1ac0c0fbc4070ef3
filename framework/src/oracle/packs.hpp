// The bodies of the kernels for moved data and for exact sums, min and max. A thread takes a pack of 16
// aligned bytes at a time, with one load or store, and knows the type of its elements. A pack that is wrong,
// or that lies across the end of a buffer or block, goes element by element.
#pragma once

#include "oracle/family.hpp"
#include "oracle/walk.hpp"

namespace dtest::oracle {

inline constexpr u32 pack_bytes = 16;

DTEST_HD inline bool can_pack(const Job& job) {
  const Recipe& recipe = job.recipe;
  if (is_scan(job.collective)) return false;
  return (recipe.rule == Rule::move && recipe.sentinels == 0) || recipe.rule == Rule::extreme ||
         (recipe.rule == Rule::sum && (recipe.format.bytes < 4 || is_plain_sum(recipe)));
}

template <class Word>
struct alignas(pack_bytes) Pack {
  static constexpr u32 size = pack_bytes / sizeof(Word);
  Word words[size];
};

/// One thread's packs in a stretch of a buffer whose sites follow each other and share their high half.
struct PackRun {
  std::byte* data;  ///< Of the first pack.
  u64 site;
  u32 rank;   ///< Whose values they are.
  u32 packs;  ///< At least 1.
  u32 step;   ///< From one to the next, in packs.
};

/// Fills or verifies a run. Each method returns how many packs it got through before a wrong one.
template <bool Fills>
class PackLoop {
 public:
  DTEST_HD PackLoop(const Recipe& recipe, const PackRun& run) : recipe_(recipe), run_(run) {}

  [[nodiscard]] DTEST_HD u32 of_filler() const {
    return visit_element([&]<class Element>(Element) {
      Recipe recipe = recipe_;
      recipe.format.bytes = sizeof(Element);
      return by_elements<Element>(
          false, [&](const Site& site) { return filler<WordFor<Element>>(recipe, site, run_.rank); });
    });
  }

  [[nodiscard]] DTEST_HD u32 of_values(Region region) const {
    if (is_swar(recipe_)) {
      const auto run = [&]<class Rule>(Rule rule) {
        return of_rule(rule, recipe_, region,
                       [&](bool poisons, auto value) { return by_words<Rule>(poisons, value); });
      };
      return recipe_.rule == Rule::move ? visit_swar<SwarMove>(recipe_.format, run)
                                        : visit_swar<SwarSum>(recipe_.format, run);
    }
    return visit_element([&]<class Element>(Element) {
      return recipe_.format.is_float ? of_type<Element, true>(region) : of_type<Element, false>(region);
    });
  }

 private:
  template <class Element>
  using WordFor = std::conditional_t<sizeof(Element) == 8, u64, u32>;

  template <class Visitor>
  [[nodiscard]] DTEST_HD u32 visit_element(Visitor visitor) const {
    switch (recipe_.format.bytes) {
      case 1: return visitor(std::uint8_t{});
      case 2: return visitor(std::uint16_t{});
      case 4: return visitor(u32{});
      default: return visitor(u64{});
    }
  }

  template <class Element, bool Float>
  [[nodiscard]] DTEST_HD u32 of_type(Region region) const {
    using Word = WordFor<Element>;
    constexpr bool wide = sizeof(Element) >= 4;
    constexpr Family family = !Float ? Family::integer : wide ? Family::wide_float : Family::narrow_float;
    const auto run = [&](auto rule, Recipe recipe) {
      recipe.format.bytes = sizeof(Element);
      return of_rule(rule, recipe, region,
                     [&](bool poisons, auto value) { return by_elements<Element>(poisons, value); });
    };
    if constexpr (wide) {
      if (recipe_.rule == Rule::move) return run(MoveRule<Word, Float>{}, recipe_as<Word, family>(recipe_));
    }
    if (recipe_.rule == Rule::extreme) return run(Extremes<Word, Float>{}, recipe_as<Word, family>(recipe_));
    if constexpr (wide && !Float) {
      if (recipe_.format.is_signed)
        return run(Sums<Word, Float>{}, recipe_as<Word, Family::signed_sum>(recipe_));
    }
    constexpr Family sums = !wide ? family : Float ? Family::float_sum : Family::unsigned_sum;
    return run(Sums<Word, Float>{}, recipe_as<Word, sums>(recipe_, true));
  }

  template <class Rule, class Loop>
  [[nodiscard]] DTEST_HD u32 of_rule(Rule rule, const Recipe& recipe, Region region, Loop loop) const {
    if constexpr (!Moves<Rule>) {
      if (region == output) return loop(true, [&](const Site& site) { return rule.result(recipe, site); });
    }
    return loop(Moves<Rule> && region == output,
                [&](const Site& site) { return rule.input(recipe, site, run_.rank); });
  }

  /// `value(site)` gives an element.
  template <class Element, class Value>
  [[nodiscard]] DTEST_HD u32 by_elements(bool poisons, Value value) const {
    using Word = WordFor<Element>;
    constexpr u32 lanes = Pack<Element>::size / Pack<Word>::size;
    return each_pack<Word, lanes>(poisons, [&](u32 turn) {
      Pack<Word> pack{};
      if constexpr (lanes == 1) {
        for (u32 i = 0; i < pack.size; ++i) pack.words[i] = value(site_at(turn + i * golden));
      } else {
        // Unrolled, these would double the time to compile the kernels. Registers have no index, so they
        // shift.
        DTEST_ROLLED
        for (u32 i = 0; i < pack.size; ++i) {
          pack = {{pack.words[1], pack.words[2], pack.words[3], 0}};
          for (u32 lane = 0; lane < lanes; ++lane, turn += golden)
            pack.words[3] |= value(site_at(turn)) << (lane * (32 / lanes));
        }
      }
      return pack;
    });
  }

  /// `value(site)` gives a word. A pack that starts within a word takes from five.
  template <class Rule, class Value>
  [[nodiscard]] DTEST_HD u32 by_words(bool poisons, Value value) const {
    constexpr u32 lanes = Rule::lanes;
    const auto lane = static_cast<u32>(run_.site % lanes);
    return each_pack<u32, lanes>(poisons, [&](u32 turn) {
      const auto word = [&](u32 i) { return value(site_at(turn + (i * lanes - lane) * golden)); };
      Pack<u32> pack{{word(0), word(1), word(2), word(3)}};
      if (lane == 0) return pack;
      const auto join = [&](u32 low, u32 high) {
        return static_cast<u32>((u64{high} << 32 | low) >> (lane * Rule::width));
      };
      const u32* words = pack.words;
      return Pack<u32>{{join(words[0], words[1]), join(words[1], words[2]), join(words[2], words[3]),
                        join(words[3], word(4))}};
    });
  }

  [[nodiscard]] DTEST_HD Site site_at(u32 turn) const {
    return {recipe_, static_cast<u32>(run_.site >> 32), turn};
  }

  /// `make(turn)` gives the pack that starts at that site.
  template <class Word, u32 Lanes, class Make>
  [[nodiscard]] DTEST_HD u32 each_pack(bool poisons, Make make) const {
    constexpr Word ones = ~Word{0} / low_bits<Word>(8 * sizeof(Word) / Lanes);
    const Word flipped = poisons ? static_cast<Word>(stripes) : 0;
    const Word set = poisons ? ones : 0;
    auto* memory = reinterpret_cast<Pack<Word>*>(run_.data);
    u32 turn = static_cast<u32>(run_.site) * golden;
    Pack<Word> actual = Fills ? Pack<Word>{} : *memory;
    DTEST_ROLLED
    for (u32 done = 0;;) {
      if constexpr (Fills) {
        Pack<Word> pack = make(turn);
        for (Word& word : pack.words) word = (word ^ flipped) | set;
        *memory = pack;
      } else {
        const Pack<Word> right = make(turn);
        Word difference = 0;
        for (u32 i = 0; i < right.size; ++i) difference |= actual.words[i] ^ right.words[i];
        if (difference != 0) return done;
      }
      if (++done == run_.packs) return done;
      memory += run_.step;
      turn += run_.step * Pack<Word>::size * Lanes * golden;
      // Here, so that the load is under way while the next round works out the right values.
      if constexpr (!Fills) actual = *memory;
    }
  }

  Recipe recipe_;
  PackRun run_;
};

/// If this were inlined, the constants of every type's loop would be worked out before the caller's loop, and
/// spilled.
template <bool Fills>
DTEST_HD DTEST_CALLED u32 take_packs(const Recipe& recipe, PackRun run, Region region, bool written) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(run.data));
#endif
  const PackLoop<Fills> loop{recipe, run};
  return written ? loop.of_values(region) : loop.of_filler();
}

/// Takes the packs first, first + step, ... of the input or output. Calls `elements(stride)` for what is left
/// to do element by element.
template <bool Fills, class Elements>
DTEST_HD inline void walk_packs(const Job& job, Region region, u64 first, u32 step, Elements elements) {
  const u32 bytes = job.recipe.format.bytes;
  const u32 lanes = pack_bytes / bytes;
  const u64 count = region == input ? job.input_count() : job.output_count();
  std::byte* data = start_of(job, region);
  // Places count elements from the aligned address before the buffer.
  const u32 lead_in = static_cast<u32>(reinterpret_cast<std::uintptr_t>(data) % pack_bytes) / bytes;
  const u32 stride = step * lanes;
  for (u64 place = first * lanes; place < lead_in + count;) {
    if (place >= lead_in) {
      const u64 index = place - lead_in;
      const Origin origin =
          region == input ? Origin{true, job.rank, index, count - index} : origin_of(job, index);
      const u64 site = origin.written ? origin.index : index;
      const u32 before_wrap = ~static_cast<u32>(site);
      const u32 run = origin.run < before_wrap ? static_cast<u32>(origin.run) : before_wrap;
      if (run >= lanes) {
        const u32 packs = (run - lanes) / stride + 1;
        const PackRun own{data + index * bytes, site, origin.written ? origin.rank : job.rank, packs, step};
        const bool is_input_too = Fills && region == output && job.lies_on_input(index);
        const u32 done = is_input_too ? packs : take_packs<Fills>(job.recipe, own, region, origin.written);
        place += u64{done} * stride;
        if (done == packs) continue;
      }
    }
    elements(Stride{place < lead_in ? 0 : place - lead_in, 1, place + lanes - lead_in});
    place += stride;
  }
}

}  // namespace dtest::oracle
