// The values of consecutive sites, worked out on the host in vector registers by the kernels' own rules.
#pragma once

#include <array>

#include "oracle/family.hpp"
#include "oracle/oracle.hpp"
#include "oracle/vectors.hpp"

namespace dtest::oracle {

/// Fits the first-level cache, and divides 2^32, so that the high half of the index is fixed in a batch.
inline constexpr u32 batch_size = 1024;

/// Loading these is quicker than setting up a vector of counters for each chunk.
alignas(64) inline constexpr auto turns = [] {
  std::array<u32, batch_size> table{};
  for (u32 i = 0; i < batch_size; ++i) table[i] = i * golden;
  return table;
}();

struct Order {
  u64 site = 0;  ///< The first.
  u32 count = 0;
  u32 rank = 0;
  bool inputs = false;
  bool results = false;
  /// The memory that the values are for. It is fetched meanwhile, or the processor would compute and wait
  /// by turns.
  std::array<const std::byte*, 2> memory{};
};

template <class Word>
class Batch {
 public:
  template <class T>
  struct alignas(64) Lanes : std::array<T, batch_size> {};

  // The arrays are left as they are, since clearing them would cost more than a small trial.
  Batch(const Recipe& recipe, Vectors vectors) : recipe_(recipe), vectors_(vectors) {}

  /// Sets `input`, and of the others those that the rule's expectations use.
  void make(const Order& order) {
    switch (recipe_.rule) {
      case Rule::sum: return make_exact<Sums>(order);
      case Rule::product: return make_exact<Products>(order);
      case Rule::extreme: return make_exact<Extremes>(order);
      case Rule::average: return make_averages(order);
      case Rule::random: return make_random(order);
      case Rule::special: return make_special(order);
      case Rule::move: return make_moved(order);
    }
  }

  /// For whole chunks of a plain sum, the next two do in one loop what otherwise takes `make` and a loop over
  /// each buffer.
  [[nodiscard]] bool can_stream(u32 count) const { return is_plain_sum(recipe_) && count % chunk_size == 0; }

  void stream_fill(const Order& order, Word* inputs, Word* outputs) const {
    visit_plain_sums([&]<Family F>(Tag<F>) {
      using Sum = SumRule<Word, is_float(F)>;
      each_site<F>(order, [=, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        inputs[i] = Sum::input(recipe, site, rank);
        outputs[i] = Sum::poison(recipe, site);
      });
    });
  }

  [[nodiscard]] bool stream_holds(const Order& order, const Word* inputs, const Word* outputs) const {
    return visit_plain_sums([&]<Family F>(Tag<F>) {
      using Sum = SumRule<Word, is_float(F)>;
      return each_site<F>(order, [=, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        return (inputs[i] ^ Sum::input(recipe, site, rank)) | (outputs[i] ^ Sum::result(recipe, site));
      });
    });
  }

  /// Sets `input` to the filler.
  void make_filler(const Order& order) {
    each_site<Family::any>(order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
      input[i] = filler<Word>(recipe, site, rank);
    });
  }

  template <class Visit>
  auto visit_floats(Visit visit) const {
    if constexpr (sizeof(Word) == 4) {
      if (recipe_.format.bytes < 4) return visit(Tag<Family::narrow_float>{});
    }
    return visit(Tag<Family::wide_float>{});
  }

  Lanes<Word> input;
  Lanes<Word> result;
  Lanes<double> center;
  Lanes<double> radius;
  Lanes<u32> match;  ///< Of Expectation::Match.

 private:
  /// Loops make this many elements at a time, also past the last one, so that they need no scalar tail.
  static constexpr u32 chunk_size = 256 / sizeof(Word);

  template <class Visit>
  void visit_families(Visit visit) const {
    recipe_.format.is_float ? visit_floats(visit) : visit(Tag<Family::integer>{});
  }

  /// Calls `body(recipe, site, i)`, which must capture by value what it reads. Returns whether its results,
  /// if it has any, were all 0.
  template <Family F, class Body>
  bool each_site(const Order& order, Body body) const {
    return vectorized(vectors_, [&](Vectors vectors) {
      const Order own = order;
      const Recipe recipe = Site::turned(recipe_as<Word, F>(recipe_, vectors == Vectors::avx512),
                                         static_cast<u32>(own.site) * golden);
      const Body own_body = body;
      const auto high = static_cast<u32>(own.site >> 32);
      constexpr bool has_results = !std::is_void_v<decltype(body(recipe, Site{recipe, 0}, 0))>;
      alignas(64) std::array<Word, has_results ? chunk_size : 0> seen{};
      for (std::size_t first = 0; first < own.count; first += chunk_size) {
        for (const std::byte* memory : own.memory) prefetch_chunk(memory, first, recipe.format.bytes);
        DTEST_INDEPENDENT
        for (std::size_t lane = 0; lane < chunk_size; ++lane) {
          const Site site{recipe, high, turns[first + lane]};
          if constexpr (has_results) {
            seen[lane] |= own_body(recipe, site, first + lane);
          } else {
            own_body(recipe, site, first + lane);
          }
        }
      }
      Word all = 0;
      for (const Word bits : seen) all |= bits;
      return all == 0;
    });
  }

  template <class Visit>
  auto visit_plain_sums(Visit visit) const {
    return recipe_.format.is_float ? visit(Tag<Family::float_sum>{}) : visit(Tag<Family::integer_sum>{});
  }

  /// In numbers, as the addresses may lie beyond the buffer.
  [[gnu::always_inline]] static void prefetch_chunk(const std::byte* memory, std::size_t first, u32 bytes) {
    constexpr std::size_t look_ahead = 2048;
    constexpr std::size_t per_line = 64 / sizeof(Word);
    for (std::size_t i = 0; i < chunk_size; i += per_line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(memory) +
                                                 (first + i) * bytes + look_ahead),
                         0, 2);
    }
  }

  /// An input takes most of the work for its result, so one loop makes both.
  template <template <class, bool> class Construction>
  void make_exact(const Order& order) {
    visit_families([&]<Family F>(Tag<F>) {
      using Exact = Construction<Word, is_float(F)>;
      each_site<F>(order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        input[i] = Exact::input(recipe, site, rank);
        result[i] = Exact::result(recipe, site);
      });
    });
  }

  void make_moved(const Order& order) {
    visit_families([&]<Family F>(Tag<F>) {
      each_site<F>(order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        input[i] = MoveRule<Word, is_float(F)>::input(recipe, site, rank);
      });
    });
  }

  template <Family F>
  void keep(std::size_t i, const Expectation& expected) {
    if constexpr (F == Family::integer) {
      result[i] = static_cast<Word>(expected.bits);
    } else {
      center[i] = expected.center;
      radius[i] = expected.radius;
    }
  }

  void make_averages(const Order& order) {
    make_exact<Sums>(order);
    if (!order.results) return;
    visit_families([&]<Family F>(Tag<F>) {
      each_site<F>(order, [this](const Recipe& recipe, Site, std::size_t i) {
        this->template keep<F>(i, AverageRule<Word, is_float(F)>::of_sum(recipe, result[i]));
      });
    });
  }

  // In batch.cpp, which halves the time that host.cpp takes to compile.
  void make_random(const Order& order);
  template <Family F>
  void fold_random(const Order& order);
  void make_special(const Order& order);

  Recipe recipe_;
  Vectors vectors_;
};

}  // namespace dtest::oracle
