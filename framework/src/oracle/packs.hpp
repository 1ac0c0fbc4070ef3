// The bodies of the kernels for an all-reduce of exact sums. A thread takes a pack of elements at a time,
// with one load or store for each buffer, and knows their type. That keeps up with a GPU's memory.
#pragma once

#include "oracle/family.hpp"
#include "oracle/walk.hpp"

namespace dtest::oracle {

inline constexpr u32 widest_pack = 16;

inline bool can_pack(const Job& job) {
  const Recipe& recipe = job.recipe;
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(job.input.data) | reinterpret_cast<std::uintptr_t>(job.output.data);
  return job.collective == Collective::all_reduce && addresses % widest_pack == 0 &&
         (is_plain_sum(recipe) || (recipe.rule == Rule::sum && recipe.format.bytes < 4));
}

DTEST_HD constexpr u32 lanes_for(std::size_t element_bytes) { return element_bytes == 8 ? 2 : 4; }

template <class Element, Family F>
class Packs {
 public:
  DTEST_HD explicit Packs(const Job& job)
      : recipe_(recipe_as<Word, F>(job.recipe)),
        rank_(job.rank),
        count_(job.count),
        inputs_(reinterpret_cast<Element*>(job.input.data)),
        outputs_(reinterpret_cast<Element*>(job.output.data)) {
    recipe_.format.bytes = sizeof(Element);
  }

  DTEST_HD void fill(u64 first, u64 step) const {
    walk(first, step, [&]<u32 Lanes>(u64 index, Pack<Lanes>& inputs, Pack<Lanes>& outputs) {
      Right<Lanes> right = right_at<Lanes>(index);
      inputs = right.inputs;
      if (inputs_ == outputs_) return;
      for (Element& result : right.results.lanes)
        result = static_cast<Element>(poison_for<Word>(recipe_.format, result));
      outputs = right.results;
    });
  }

  DTEST_HD void verify(u64 first, u64 step, Tally& of_input, Tally& of_output) const {
    // By value, so that the loads are under way while the right values are worked out.
    walk(first, step, [&]<u32 Lanes>(u64 index, Pack<Lanes> inputs, Pack<Lanes> outputs) {
      const Right<Lanes> right = right_at<Lanes>(index);
      Word of_inputs = 0;
      Word of_outputs = 0;
      for (u32 lane = 0; lane < Lanes; ++lane) {
        of_inputs |= static_cast<Word>(inputs.lanes[lane] ^ right.inputs.lanes[lane]);
        of_outputs |= static_cast<Word>(outputs.lanes[lane] ^ right.results.lanes[lane]);
      }
      if (inputs_ != outputs_ && of_inputs != 0) tally(index, inputs, right.inputs, of_input);
      if (of_outputs != 0) tally(index, outputs, right.results, of_output);
    });
  }

 private:
  using Word = std::conditional_t<sizeof(Element) == 8, u64, u32>;
  using Sum = Sums<Word, is_float(F)>;

  template <u32 Lanes>
  struct alignas(Lanes * sizeof(Element)) Pack {
    Element lanes[Lanes];
  };

  template <u32 Lanes>
  struct Right {
    Pack<Lanes> inputs;
    Pack<Lanes> results;
  };

  /// Calls `body(index, inputs, outputs)` for the packs first, first + step, ... The elements of a last pack
  /// that is not whole come one by one.
  template <class Body>
  DTEST_HD void walk(u64 first, u64 step, Body body) const {
    constexpr u32 lanes = lanes_for(sizeof(Element));
    u64 index = first * lanes;
    for (; index + lanes <= count_; index += step * lanes)
      body(index, at<lanes>(inputs_, index), at<lanes>(outputs_, index));
    for (; index < count_; ++index) body(index, at<1>(inputs_, index), at<1>(outputs_, index));
  }

  template <u32 Lanes>
  DTEST_HD static Pack<Lanes>& at(Element* data, u64 index) {
    return *reinterpret_cast<Pack<Lanes>*>(data + index);
  }

  template <u32 Lanes>
  [[nodiscard]] DTEST_HD Right<Lanes> right_at(u64 index) const {
    Right<Lanes> right;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Site site{recipe_, static_cast<u32>(index >> 32), (static_cast<u32>(index) + lane) * golden};
      right.inputs.lanes[lane] = static_cast<Element>(Sum::input(recipe_, site, rank_));
      right.results.lanes[lane] = static_cast<Element>(Sum::result(recipe_, site));
    }
    return right;
  }

  template <u32 Lanes>
  DTEST_HD static void tally(u64 index, const Pack<Lanes>& actual, const Pack<Lanes>& right, Tally& wrong) {
    for (u32 lane = 0; lane < Lanes; ++lane) {
      if (actual.lanes[lane] != right.lanes[lane]) wrong.add(index + lane);
    }
  }

  Recipe recipe_;
  u32 rank_;
  u64 count_;
  Element* inputs_;
  Element* outputs_;
};

/// Calls `visitor` with the `Packs` of the job's type.
template <class Visitor>
DTEST_HD inline void visit_packs(const Job& job, Visitor visitor) {
  const auto of_size = [&]<class Element>(Element) {
    constexpr bool wide = sizeof(Element) >= 4;
    if (job.recipe.format.is_float)
      return visitor(Packs<Element, wide ? Family::float_sum : Family::narrow_float>{job});
    visitor(Packs<Element, wide ? Family::integer_sum : Family::integer>{job});
  };
  switch (job.recipe.format.bytes) {
    case 1: return of_size(std::uint8_t{});
    case 2: return of_size(std::uint16_t{});
    case 4: return of_size(u32{});
    default: return of_size(u64{});
  }
}

}  // namespace dtest::oracle
