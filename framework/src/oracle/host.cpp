// A buffer is made or checked a batch at a time. A piece that turns out wrong takes the kernels' path, which
// finds the places.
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
    const auto fill_input = [&](u64 index, u32 count) { write(batch_.input, at(input, index), count, same); };
    const auto stream = [&](const Order& order, Word* inputs, Word* outputs) {
      batch_.stream_fill(order, inputs, outputs);
      return true;
    };
    walk(true, !nan, stream, fill_input, [&](u64 index, u32 count, bool written) {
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
      if (!equal(batch_.input, at(input, index), count))
        verify_input(job_, {index, 1, index + count}, summary);
    };
    const auto stream = [&](const Order& order, const Word* inputs, const Word* outputs) {
      return batch_.stream_holds(order, inputs, outputs);
    };
    walk(false, true, stream, check_input, [&](u64 index, u32 count, bool written) {
      const bool right =
          written ? accepts(index, count, summary) : equal(batch_.input, at(output, index), count);
      if (!right) verify_output(job_, {index, 1, index + count}, summary);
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

  static u32 piece_at(u64 site, u64 run) {
    return static_cast<u32>(std::min(run, batch_size - site % batch_size));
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
      const u32 count = piece_at(site, origin.run);
      const bool paired = origin.written && !moves() && !job_.in_place();
      const Order order{site,   count,   origin.written && moves() ? origin.rank : job_.rank,
                        paired, results, {at(output, index), paired ? at(input, site) : at(output, index)}};
      if (paired) {
        if (index == 0) paired_first = site;
        paired_end = site + count;
      }
      if (!paired || !batch_.can_stream(count) ||
          !stream(order, reinterpret_cast<Word*>(at(input, site)),
                  reinterpret_cast<Word*>(at(output, index)))) {
        origin.written ? batch_.make(order) : batch_.make_filler(order);
        if (paired) on_input(site, count);
        on_output(index, count, origin.written);
      }
      index += count;
    }

    if (!filling && !job_.keeps_input()) return;
    for (auto [index, end] : {std::pair{u64{0}, paired_first}, {paired_end, job_.input_count()}}) {
      while (index < end) {
        const u32 count = piece_at(index, end - index);
        batch_.make({index, count, job_.rank, true, false, {at(input, index), at(input, index)}});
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

  template <class Change>
  void write(const Words& words, std::byte* data, u32 count, Change change) const {
    with_elements([&]<class Element>(Element) {
      const Word* __restrict from = words.data();
      auto* __restrict to = reinterpret_cast<Element*>(data);
      const Change own = change;
      for (std::size_t i = 0, end = count; i < end; ++i) to[i] = static_cast<Element>(own(from[i]));
    });
  }

  [[nodiscard]] bool equal(const Words& words, const std::byte* data, u32 count) const {
    return with_elements([&]<class Element>(Element) {
      const auto* actual = reinterpret_cast<const Element*>(data);
      Word difference = 0;
      for (std::size_t i = 0; i < count; ++i) difference |= words[i] ^ actual[i];
      return difference == 0;
    });
  }

  /// Adds to the digest only if it does accept the piece.
  bool accepts(u64 index, u32 count, Summary& summary) const {
    const Recipe& recipe = job_.recipe;
    const std::byte* data = at(output, index);
    if (recipe.bounded()) return within_bounds(index, count, summary);
    if (recipe.rule != Rule::special || !recipe.format.is_float) return equal(expected(), data, count);
    return with_elements([&]<class Element>(Element) {
      using Match = Expectation::Match;
      Format format = recipe.format;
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

  bool within_bounds(u64 index, u32 count, Summary& summary) const {
    const auto [wrong, digest] = with_elements([&]<class Element>(Element) {
      Format format = job_.recipe.format;
      format.bytes = sizeof(Element);
      const auto* actual = reinterpret_cast<const Element*>(at(output, index));
      u64 refused = 0;
      u64 sum = 0;
      for (std::size_t i = 0; i < count; ++i) {
        refused +=
            Expectation::within(batch_.center[i], batch_.radius[i]).accepts(format, actual[i]) ? 0U : 1U;
        sum += digest_term(index + i, actual[i]);
      }
      return std::pair{refused, sum};
    });
    if (wrong == 0 && has_digest(job_)) summary.digest += digest;
    return wrong == 0;
  }

  Batch<Word> batch_;
  const Job& job_;
  Vectors vectors_;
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
  job.recipe.format.bytes == 8 ? Walk<u64>{job, vectors}.verify(summary)
                               : Walk<u32>{job, vectors}.verify(summary);
  return summary;
}

}  // namespace dtest::oracle
