// One rank's buffers in a trial, and the summary of checking them.
#pragma once

#include <cstddef>

#include "core/calls.hpp"
#include "oracle/recipe.hpp"
#include "util/hash.hpp"

namespace dtest::oracle {

/// Bytes watched on each side of a buffer.
inline constexpr u32 guard_bytes = 256;

struct Span {
  std::byte* data = nullptr;  ///< The first element. The guards lie around the elements.
};

struct Job {
  Recipe recipe;
  u32 rank = 0;
  u64 count = 0;  ///< Of one block.
  Span input;
  Span output;
  Collective collective = Collective::all_reduce;
  u32 root = 0;         ///< Or the shift.
  bool nested = false;  ///< The smaller buffer is this rank's block of the larger.

  [[nodiscard]] DTEST_HD bool in_place() const { return nested || input.data == output.data; }

  /// In place, one buffer of a rooted call is only an input or only an output on all ranks but the root.
  [[nodiscard]] DTEST_HD u64 input_count() const {
    if (only_root_sends(collective) && rank != root && in_place()) return 0;
    return input_has_blocks(collective) ? count * recipe.ranks : count;
  }
  [[nodiscard]] DTEST_HD u64 output_count() const {
    if (only_root_receives(collective) && rank != root && in_place()) return 0;
    return output_has_blocks(collective) ? count * recipe.ranks : count;
  }
  /// Of the larger buffer.
  [[nodiscard]] DTEST_HD u64 elements() const {
    return input_count() > output_count() ? input_count() : output_count();
  }
  [[nodiscard]] DTEST_HD u64 bytes() const { return elements() * recipe.format.bytes; }

  /// The index in the input of the memory that holds an output element, in place.
  [[nodiscard]] DTEST_HD u64 input_under(u64 index) const {
    if (!nested) return index;
    return input_has_blocks(collective) ? index + rank * count : index - rank * count;
  }
  [[nodiscard]] DTEST_HD bool lies_on_input(u64 index) const {
    return in_place() && input_under(index) < input_count();
  }

  /// In place, MPI may use all of a reduce-scatter's input as scratch space.
  [[nodiscard]] DTEST_HD bool keeps_input() const {
    return !in_place() || collective == Collective::scatter || output_count() == 0;
  }
};

/// The parts of a job's memory. Positions count elements in the first two, and bytes in the guards.
enum Region : u32 { output, input, before_output, after_output, before_input, after_input, region_count };

/// In place, only the larger buffer has guards.
DTEST_HD inline bool has_guard(const Job& job, u32 region) {
  return !job.in_place() || (region >= before_input) == (job.input_count() > job.output_count());
}

DTEST_HD inline u64 bytes_beside(const Job& job, u32 region) {
  const bool of_input = region == input || region >= before_input;
  return (of_input ? job.input_count() : job.output_count()) * job.recipe.format.bytes;
}

DTEST_HD inline std::byte* start_of(const Job& job, u32 region) {
  std::byte* data = region == input || region >= before_input ? job.input.data : job.output.data;
  if (region <= input) return data;
  return region == before_output || region == before_input ? data - guard_bytes
                                                           : data + bytes_beside(job, region);
}

/// Differs by rank and region, so that copying or reducing one guard into another shows.
DTEST_HD inline std::byte guard_at(const Job& job, u32 region, u32 position) {
  const u32 bits = mix32(job.recipe.key0 ^ ((job.rank * region_count + region) * guard_bytes + position));
  return static_cast<std::byte>(1 + (((bits >> 8) * 255) >> 24));
}

/// The wrong positions of one region. All zero means none, and two tallies merge by add, max and max.
struct Tally {
  using Counter = unsigned long long;  // the type of CUDA's 64-bit atomics

  Counter wrong = 0;
  Counter inverted_first = 0;
  Counter last = 0;

  [[nodiscard]] DTEST_HD u64 first() const { return ~inverted_first; }

  DTEST_HD void add(u64 position) {
    ++wrong;
    if (~position > inverted_first) inverted_first = ~position;
    if (position > last) last = position;
  }
};

/// All that comes back from a device.
struct Summary {
  Tally regions[region_count];
  Tally::Counter digest = 0;   ///< Of a bounded all-reduce, to compare it between ranks.
  Tally::Counter checked = 0;  ///< Set on a device, so that a kernel that never ran is not a pass.
};

}  // namespace dtest::oracle
