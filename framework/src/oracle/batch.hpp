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
template <u32 Step>
alignas(64) inline constexpr auto turns = [] {
  std::array<u32, batch_size> table{};
  for (u32 i = 0; i < batch_size; ++i) table[i] = i * Step * golden;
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

  /// The most elements that `make` takes. They must not lie across a multiple of that number.
  [[nodiscard]] u32 capacity() const { return batch_size * per_word(); }

  /// Sets `input`, and of the others those that the rule's expectations use. If `is_swar`, they hold the
  /// elements as memory does, from the start of the first one's word.
  void make(const Order& order) {
    if (recipe_.sentinels != 0) return make_sentinels(order);
    if (is_swar(recipe_)) return recipe_.rule == Rule::move ? make_swar_moved(order) : make_sums(order);
    switch (recipe_.rule) {
      case Rule::sum: return is_plain_sum(recipe_) ? make_sums(order) : make_exact<Sums>(order);
      case Rule::product: return make_exact<Products>(order);
      case Rule::extreme: return make_exact<Extremes>(order);
      case Rule::average: return make_averages(order);
      case Rule::random: return make_random(order);
      case Rule::special: return make_special(order);
      case Rule::move: return make_moved(order);
    }
  }

  /// For whole chunks of a sum, the next two do in one loop what otherwise takes `make` and a loop over each
  /// buffer.
  [[nodiscard]] bool can_stream(const Order& order) const {
    return recipe_.rule == Rule::sum && (is_plain_sum(recipe_) || is_swar(recipe_)) &&
           order.site % per_word() == 0 && order.count % (chunk_size * per_word()) == 0;
  }

  void stream_fill(const Order& order, std::byte* inputs, std::byte* outputs) const {
    // `poison_for` in each lane. If these were constants, GCC would build them anew in each round.
    const Word ones = ~Word{0} / low_bits<Word>(recipe_.format.width());
    const Word flipped = ones * static_cast<Word>(stripes & recipe_.format.mask());
    visit_streams([&]<Family F, u32 Step, class Sum>(Sum) {
      each_site<F, Step>(order, [=, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        const Word own = Sum::input(recipe, site, rank);
        const Word poison = (Sum::result(recipe, site) ^ flipped) | ones;
        memcpy(inputs + i * sizeof(Word), &own, sizeof own);
        memcpy(outputs + i * sizeof(Word), &poison, sizeof poison);
      });
    });
  }

  [[nodiscard]] bool stream_holds(const Order& order, const std::byte* inputs,
                                  const std::byte* outputs) const {
    return visit_streams([&]<Family F, u32 Step, class Sum>(Sum) {
      return each_site<F, Step>(order,
                                [=, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
                                  return (word_at(inputs, i) ^ Sum::input(recipe, site, rank)) |
                                         (word_at(outputs, i) ^ Sum::result(recipe, site));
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

  static u32 in_whole_chunks(u32 count) { return (count + chunk_size - 1) / chunk_size * chunk_size; }

  [[nodiscard]] u32 per_word() const { return is_swar(recipe_) ? 4 / recipe_.format.bytes : 1; }

  /// Narrow elements need not be aligned as words.
  static Word word_at(const std::byte* data, std::size_t i) {
    Word word = 0;
    memcpy(&word, data + i * sizeof word, sizeof word);
    return word;
  }

  template <class Visit>
  void visit_families(Visit visit) const {
    recipe_.format.is_float ? visit_floats(visit) : visit(Tag<Family::integer>{});
  }

  /// Calls `body(recipe, site, i)` for each site that is a multiple of `Step`. It must capture by value what
  /// it reads. Returns whether its results, if it has any, were all 0.
  template <Family F, u32 Step = 1, class Body>
  bool each_site(const Order& order, Body body) const {
    return vectorized(vectors_, [&](Vectors vectors) {
      Order own = order;
      own.count = (static_cast<u32>(own.site % Step) + own.count + Step - 1) / Step;
      own.site -= own.site % Step;
      const Recipe recipe = Site::turned(recipe_as<Word, F>(recipe_, vectors == Vectors::avx512),
                                         static_cast<u32>(own.site) * golden);
      const Body own_body = body;
      const auto high = static_cast<u32>(own.site >> 32);
      constexpr bool has_results = !std::is_void_v<decltype(body(recipe, Site{recipe, 0}, 0))>;
      alignas(64) std::array<Word, has_results ? chunk_size : 0> seen{};
      for (std::size_t first = 0; first < own.count; first += chunk_size) {
        for (const std::byte* memory : own.memory)
          prefetch_chunk(memory, first, Step == 1 ? recipe.format.bytes : 4);
        // A loop of its own for the seeds shortens the chain of instructions that wait for each other.
        constexpr bool seeds_first = Step > 1 || F == Family::float_sum;
        alignas(64) std::array<u32, chunk_size> seeds;
        if constexpr (seeds_first) {
          DTEST_INDEPENDENT
          for (std::size_t lane = 0; lane < chunk_size; ++lane)
            seeds[lane] = Site{recipe, high, turns<Step>[first + lane]}.seed();
        }
        DTEST_INDEPENDENT
        for (std::size_t lane = 0; lane < chunk_size; ++lane) {
          Site site{recipe, high, turns<Step>[first + lane]};
          if constexpr (seeds_first) site = site.with_seed(seeds[lane]);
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

  /// Calls `visit<F, Step>(construction)`.
  template <class Visit>
  auto visit_streams(Visit visit) const {
    if constexpr (sizeof(Word) == 4) {
      if (is_swar(recipe_)) {
        return visit_swar<SwarSum>(recipe_.format, [&]<class Sum>(Sum sum) {
          return visit.template operator()<Family::any, Sum::lanes>(sum);
        });
      }
    }
    if (recipe_.format.is_float) return visit.template operator()<Family::float_sum, 1>(Sums<Word, true>{});
    return recipe_.format.is_signed ? visit.template operator()<Family::signed_sum, 1>(Sums<Word, false>{})
                                    : visit.template operator()<Family::unsigned_sum, 1>(Sums<Word, false>{});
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

  /// Of the sums that can stream.
  void make_sums(const Order& order) {
    visit_streams([&]<Family F, u32 Step, class Sum>(Sum) {
      each_site<F, Step>(order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        input[i] = Sum::input(recipe, site, rank);
        result[i] = Sum::result(recipe, site);
      });
    });
  }

  void make_moved(const Order& order) {
    const auto of_family = [&]<Family F>(Tag<F>) {
      each_site<F>(order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
        input[i] = MoveRule<Word, is_float(F)>::input(recipe, site, rank);
      });
    };
    recipe_.format.is_float ? of_family(Tag<Family::wide_float>{}) : of_family(Tag<Family::integer>{});
  }

  void make_swar_moved(const Order& order) {
    if constexpr (sizeof(Word) == 4) {
      visit_swar<SwarMove>(recipe_.format, [&]<class Move>(Move) {
        each_site<Family::any, Move::lanes>(
            order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
              input[i] = Move::input(recipe, site, rank);
            });
      });
    }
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
  void compare_random(const Order& order);
  template <Family F>
  void fold_random(const Order& order);
  void make_special(const Order& order);
  void make_sentinels(const Order& order);

  Recipe recipe_;
  Vectors vectors_;
};

}  // namespace dtest::oracle
