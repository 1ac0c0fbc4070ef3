// The buffers and values of a script's step. The replay and the written program both follow from them.
#pragma once

#include "core/script.hpp"
#include "oracle/origin.hpp"
#include "oracle/site.hpp"

namespace dtest::reproduce {

/// Fresh memory holds this byte, and so do the margins around each buffer.
inline constexpr std::byte blank{0xa5};
inline constexpr std::size_t margin = 256;

/// Whether small whole numbers give an exact result, so that the step can be `is_plain`.
bool can_be_plain(const Call& call, int ranks);

class StepData {
 public:
  StepData(const ScriptStep& step, int ranks);

  /// An `index` includes the shift of its turn.
  [[nodiscard]] u64 input(u32 rank, u64 index) const;
  /// For a reduction. Only a scan's depends on the rank.
  [[nodiscard]] oracle::Expectation result(u32 rank, u64 index) const;

  /// For `origin_of` and `share_of`. It has no buffers.
  [[nodiscard]] oracle::Job job(int rank) const;
  /// These two are the same on all ranks. A call with shares uses only a part.
  [[nodiscard]] u64 input_count() const {
    return input_has_blocks(step_.call.collective) ? all_ : step_.call.count;
  }
  [[nodiscard]] u64 output_count() const {
    return output_has_blocks(step_.call.collective) ? all_ : step_.call.count;
  }

 private:
  [[nodiscard]] u64 plain_number(u32 rank, u64 place) const;

  ScriptStep step_;
  u64 all_;
  oracle::Recipe recipe_;
  std::vector<u64> inputs_;  ///< For data with a period: all of it, rank by rank.
  std::vector<oracle::Expectation> results_;
};

}  // namespace dtest::reproduce
