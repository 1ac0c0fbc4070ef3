// A buffer is made or checked a batch at a time. Only a piece that turns out wrong is then searched for the
// places.
#include "oracle/host.hpp"

#include <algorithm>

#include "oracle/batch.hpp"
#include "oracle/walk.hpp"

namespace dtest::oracle {
namespace {

template <class Word>
class Walk {
 public:
  Walk(const Job& job, Vectors vectors) : batch_(job.recipe, vectors), job_(job), vectors_(vectors) {}

  void fill() {
    const Recipe& recipe = job_.recipe;
    const bool nan = recipe.format.is_float && (recipe.rule == Rule::average || recipe.rule == Rule::random);
    const auto write_input = [&](u64 index, u32 count) {
      write(batch_.input, at(input, index), count, same);
    };
    const auto stream = [&](const Order& order, std::byte* inputs, std::byte* outputs) {
      batch_.stream_fill(order, inputs, outputs);
      return true;
    };
    walk(true, !nan, stream, write_input, [&](u64 index, u32 count, bool written) {
      std::byte* data = at(output, index);
      if (!written) return write(batch_.input, data, count, same);
      if (nan)
        return write(batch_.input, data, count, [bits = recipe.format.nan()](const Word&) { return bits; });
      write(expected(), data, count,
            [format = recipe.format](Word bits) { return poison_for(format, bits); });
    });
  }

  void verify(Summary& summary) {
    const auto check_input = [&](u64 index, u32 count) {
      check_equal(batch_.input, input, index, count, summary);
    };
    const auto stream = [&](const Order& order, const std::byte* inputs, const std::byte* outputs) {
      return batch_.stream_holds(order, inputs, outputs);
    };
    walk(false, true, stream, check_input, [&](u64 index, u32 count, bool written) {
      written ? check_output(index, count, summary)
              : check_equal(batch_.input, output, index, count, summary);
    });
  }

 private:
  using Words = typename Batch<Word>::template Lanes<Word>;

  static constexpr auto same = [](Word bits) { return bits; };

  [[nodiscard]] std::byte* at(Region region, u64 index) const {
    return start_of(job_, region) + index * job_.recipe.format.bytes;
  }
  [[nodiscard]] bool moves() const { return job_.recipe.rule == Rule::move; }
  [[nodiscard]] const Words& expected() const { return moves() ? batch_.input : batch_.result; }

  [[nodiscard]] u32 piece_at(u64 site, u64 run, bool written = true) const {
    const u32 most = written ? batch_.capacity() : batch_size;
    return static_cast<u32>(std::min<u64>(run, most - (site & (most - 1))));
  }

  void make(const Order& order, bool written = true) {
    written ? batch_.make(order) : batch_.make_filler(order);
    packed_ = written && is_swar(job_.recipe);
    skipped_ = packed_ ? order.site * job_.recipe.format.bytes % sizeof(Word) : 0;
  }

  /// Calls `on_input(index, count)` and `on_output(index, count, written)` for each piece, once its batch is
  /// made. A reduction's result comes in one batch with the input of the same sites, unless `stream(order,
  /// inputs, outputs)` can settle both.
  template <class Stream, class OnInput, class OnOutput>
  void walk(bool filling, bool results, Stream stream, OnInput on_input, OnOutput on_output) {
    u64 paired_first = 0;
    u64 paired_end = 0;
    for (u64 index = 0, end = job_.output_count(); index < end;) {
      const Origin origin = origin_of(job_, index);
      if (filling && job_.lies_on_input(index)) {
        index += origin.run;
        continue;
      }
      const u64 site = origin.written ? origin.index : index;
      const u32 count = piece_at(site, origin.run, origin.written);
      const bool paired = origin.written && !moves() && !job_.in_place();
      const Order order{site,   count,   origin.written && moves() ? origin.rank : job_.rank,
                        paired, results, {at(output, index), paired ? at(input, site) : at(output, index)}};
      if (paired) {
        if (index == 0) paired_first = site;
        paired_end = site + count;
      }
      if (!paired || !batch_.can_stream(order) || !stream(order, at(input, site), at(output, index))) {
        make(order, origin.written);
        if (paired) on_input(site, count);
        on_output(index, count, origin.written);
      }
      index += count;
    }

    if (!filling && !job_.keeps_input()) return;
    for (auto [index, end] : {std::pair{u64{0}, paired_first}, {paired_end, job_.input_count()}}) {
      while (index < end) {
        const u32 count = piece_at(index, end - index);
        make({index, count, job_.rank, true, false, {at(input, index), at(input, index)}});
        on_input(index, count);
        index += count;
      }
    }
  }

  /// Calls `loop(element)` with a value of the element's unsigned type, in vector registers.
  template <class Loop>
  auto with_elements(Loop loop) const {
    if constexpr (sizeof(Word) == 4) {
      const u32 bytes = job_.recipe.format.bytes;
      if (bytes == 1) return vectorized(vectors_, [&] { return loop(std::uint8_t{}); });
      if (bytes == 2) return vectorized(vectors_, [&] { return loop(std::uint16_t{}); });
    }
    return vectorized(vectors_, [&] { return loop(Word{}); });
  }

  /// Calls `loop(element, value_at)`, where `value_at(i)` reads the batch's i-th element from `words`.
  template <class Loop>
  auto with_values(const Words& words, Loop loop) const {
    return with_elements([&]<class Element>(Element element) {
      if constexpr (sizeof(Element) < sizeof(Word)) {
        if (packed_) {
          return loop(element,
                      [from = reinterpret_cast<const std::byte*>(words.data()) + skipped_](std::size_t i) {
                        Element value = 0;
                        memcpy(&value, from + i * sizeof value, sizeof value);
                        return value;
                      });
        }
      }
      return loop(element, [from = words.data()](std::size_t i) { return from[i]; });
    });
  }

  template <class Change>
  void write(const Words& words, std::byte* data, u32 count, Change change) const {
    with_values(words, [&]<class Element>(Element, auto value_at) {
      auto* to = reinterpret_cast<Element*>(data);
      const Change own = change;
      const std::size_t end = count;
      DTEST_INDEPENDENT
      for (std::size_t i = 0; i < end; ++i) to[i] = static_cast<Element>(own(value_at(i)));
    });
  }

  /// Adds the elements of a piece for which `is_wrong(i)`.
  template <class IsWrong>
  static void tally(Tally& tally, u64 index, u32 count, IsWrong is_wrong) {
    u32 wrong = 0;
    for (std::size_t i = 0; i < count; ++i) wrong += is_wrong(i) ? 1U : 0U;
    if (wrong == 0) return;
    u32 first = 0;
    u32 last = count - 1;
    while (!is_wrong(first)) ++first;
    while (!is_wrong(last)) --last;
    tally = {tally.wrong + wrong, std::max<u64>(tally.inverted_first, ~(index + first)),
             std::max<u64>(tally.last, index + last)};
  }

  void check_equal(const Words& words, Region region, u64 index, u32 count, Summary& summary) const {
    with_values(words, [&]<class Element>(Element, auto value_at) {
      const auto* actual = reinterpret_cast<const Element*>(at(region, index));
      using Value = decltype(value_at(0));
      Value difference = 0;
      for (std::size_t i = 0; i < count; ++i) difference |= static_cast<Value>(value_at(i) ^ actual[i]);
      if (difference != 0)
        tally(summary.regions[region], index, count, [&](std::size_t i) { return value_at(i) != actual[i]; });
    });
  }

  void check_output(u64 index, u32 count, Summary& summary) const {
    const Recipe& recipe = job_.recipe;
    if (recipe.bounded()) return check_bounds(index, count, summary);
    if (recipe.rule != Rule::special || !recipe.format.is_float)
      return check_equal(expected(), output, index, count, summary);
    if (!holds_special(at(output, index), count)) verify_output(job_, {index, 1, index + count}, summary);
  }

  [[nodiscard]] bool holds_special(const std::byte* data, u32 count) const {
    return with_elements([&]<class Element>(Element) {
      using Match = Expectation::Match;
      Format format = job_.recipe.format;
      format.is_float = true;
      const auto* actual = reinterpret_cast<const Element*>(data);
      u32 refused = 0;
      for (std::size_t i = 0; i < count; ++i) {
        // Each kind of match apart, so that the loop has no branch.
        const auto fits = [&](Match match) {
          return pick<u32>(Expectation{match, batch_.result[i]}.accepts(format, actual[i]),
                           1U << static_cast<u32>(match), 0);
        };
        refused |= ~(fits(Match::bits) | fits(Match::any_nan) | fits(Match::any_zero)) >> batch_.match[i];
      }
      return (refused & 1) == 0;
    });
  }

  void check_bounds(u64 index, u32 count, Summary& summary) const {
    with_elements([&]<class Element>(Element) {
      Format format = job_.recipe.format;
      format.bytes = sizeof(Element);
      const auto* actual = reinterpret_cast<const Element*>(at(output, index));
      tally(summary.regions[output], index, count, [&](std::size_t i) {
        return !Expectation::within(batch_.center[i], batch_.radius[i]).accepts(format, actual[i]);
      });
      if (!has_digest(job_)) return;
      u64 digest = 0;
      for (std::size_t i = 0; i < count; ++i) digest += digest_term(index + i, actual[i]);
      summary.digest += digest;
    });
  }

  Batch<Word> batch_;
  const Job& job_;
  Vectors vectors_;
  bool packed_ = false;      ///< Whether the batch holds several elements in a word.
  std::size_t skipped_ = 0;  ///< The bytes in it before the first element of the piece.
};

using Guard = std::array<std::byte, guard_bytes>;

Guard guard_of(const Job& job, u32 region, Vectors vectors) {
  return vectorized(vectors, [&] {
    Guard guard;
    for (u32 i = 0; i < guard_bytes; ++i) guard[i] = guard_at(job, region, i);
    return guard;
  });
}

}  // namespace

Vectors widest_vectors() {
  static const Vectors widest = detect_vectors();
  return widest;
}

void fill_on_host(const Job& job, Vectors vectors) {
  for (u32 region = before_output; region < region_count; ++region) {
    if (has_guard(job, region))
      memcpy(start_of(job, region), guard_of(job, region, vectors).data(), guard_bytes);
  }
  if (is_scan(job.collective)) return fill_elements(job, {0, 1, job.elements()});
  job.recipe.format.bytes == 8 ? Walk<u64>{job, vectors}.fill() : Walk<u32>{job, vectors}.fill();
}

Summary verify_on_host(const Job& job, Vectors vectors) {
  Summary summary;
  for (u32 region = before_output; region < region_count; ++region) {
    if (has_guard(job, region) &&
        memcmp(start_of(job, region), guard_of(job, region, vectors).data(), guard_bytes) != 0) {
      verify_guards(job, 0, 1, summary);
      break;
    }
  }
  if (is_scan(job.collective)) {
    verify_elements(job, {0, 1, job.elements()}, summary);
  } else {
    job.recipe.format.bytes == 8 ? Walk<u64>{job, vectors}.verify(summary)
                                 : Walk<u32>{job, vectors}.verify(summary);
  }
  return summary;
}

}  // namespace dtest::oracle
