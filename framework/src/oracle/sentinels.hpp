// The `sentinels` pattern: values that a transport may take for its own flags, or may compress away. A buffer
// is cut into stretches, from one word to the whole of it, and each stretch holds one kind of value.
#pragma once

#include "oracle/site.hpp"

namespace dtest::oracle {

struct Sentinels {
  DTEST_HD static u64 input(const Recipe& recipe, u32 rank, u64 index) {
    const Format& format = recipe.format;
    if (recipe.rule == Rule::move) return element(format, choice(recipe, rank, index), index);
    const Terms terms = terms_at(recipe, index);
    if (rank == terms.lead || recipe.op == Op::min || recipe.op == Op::max) return terms.value;
    if (recipe.op == Op::prod) return encode(format, 1);
    if (terms.cancels && rank == (terms.lead + 1) % recipe.ranks)
      return format.is_float ? terms.value ^ format.sign_bit() : (0 - terms.value) & format.mask();
    // Only if all ranks hold -0.0 do the partial sums that travel hold it too.
    return format.is_float && terms.value == format.sign_bit() ? terms.value : 0;
  }

  /// For a reduction.
  DTEST_HD static Expectation expect(const Recipe& recipe, u64 index) {
    const Format& format = recipe.format;
    const Terms terms = terms_at(recipe, index);
    const u64 result = terms.cancels ? 0 : terms.value;
    if (format.is_nan(result)) return {Expectation::Match::any_nan};
    if (format.is_float && (result & ~format.sign_bit()) == 0) return {Expectation::Match::any_zero};
    return Expectation::exactly(result);
  }

 private:
  /// In a sum, the lead rank holds `value` and the others 0, but for the next rank if that `cancels` it.
  struct Terms {
    u64 value;
    u32 lead;
    bool cancels;
  };

  /// Random bits that are the same throughout a stretch.
  DTEST_HD static u32 choice(const Recipe& recipe, u32 stream, u64 index) {
    // A word, two sizes of line, a packet, a page, four pages, and twice the whole buffer.
    constexpr u64 log2_bytes = 0x28'28'0e'0c'09'07'06'03;
    const u64 stretch = index * recipe.format.bytes >> (log2_bytes >> 8 * (recipe.key0 % 8) & 0xff);
    return mix32(recipe.key2 + stream * 0x632be5abU + static_cast<u32>(stretch) * golden);
  }

  DTEST_HD static u64 twice(u64 half) { return half << 32 | half; }

  /// The 8 bytes with this `number` in the buffer.
  DTEST_HD static u64 word(const Format& format, u32 choice, u64 number) {
    // Counters start anywhere and wrap at 2 to 2^17, so that each small integer comes in each lane.
    const u64 start = choice >> 12;
    const u64 wrap = (u64{2} << (choice >> 4 & 0xff) % 17) - 1;
    switch (choice % 16) {
      case 0:
      case 1: return ~u64{0};
      case 2:
      case 3: return format.sign_bit() * (~u64{0} / format.mask());
      case 4: return (mix64(choice) & format.mask()) * (~u64{0} / format.mask());
      case 5: return twice(start & wrap);
      case 6: return start & wrap;
      case 7: return ((start + 2 * number + 1) & wrap) << 32 | ((start + 2 * number) & wrap);
      case 8: return (start + number) & wrap;
      case 9: return twice((start + number / 16) & wrap);
      case 10: return twice(well_known(start));
      case 11: return mix64(choice + number);
      default: return 0;
    }
  }

  DTEST_HD static u32 well_known(u64 which) {
    switch (which % 6) {
      case 0: return 0xdeadbeef;
      case 1: return 0x7fffffff;
      case 2: return 0x7fc00000;
      case 3: return 0x80000000;
      case 4: return 0xaaaaaaaa;
      default: return 0x55555555;
    }
  }

  DTEST_HD static u64 element(const Format& format, u32 choice, u64 index) {
    const u64 byte = index * format.bytes;
    return word(format, choice, byte / 8) >> 8 * (byte % 8) & format.mask();
  }

  /// In place of a float whose result the library does not promise, one whose result it does.
  DTEST_HD static u64 promised(const Recipe& recipe, u64 bits) {
    const Format& format = recipe.format;
    const u64 size = bits & ~format.sign_bit();
    const bool compares = recipe.op == Op::min || recipe.op == Op::max;
    if (size > format.largest && (compares || format.bytes == 1)) return bits - size + format.largest;
    const bool is_subnormal = size > 0 && size < format.smallest_normal();
    return is_subnormal && !recipe.semantics.keeps_subnormals ? bits | format.smallest_normal() : bits;
  }

  DTEST_HD static Terms terms_at(const Recipe& recipe, u64 index) {
    const Format& format = recipe.format;
    const u32 chosen = choice(recipe, 0, index);
    const u32 more = mix32(chosen);
    const u64 bits = element(format, chosen, index);
    const u64 value = format.is_float ? promised(recipe, bits) : bits;
    const bool has_opposite = format.is_float ? (value & ~format.sign_bit()) <= format.largest
                                              : format.is_signed && value != format.sign_bit();
    return {value, (more >> 16) * recipe.ranks >> 16,
            recipe.op == Op::sum && recipe.ranks > 1 && has_opposite && more % 4 == 0};
  }
};

}  // namespace dtest::oracle
