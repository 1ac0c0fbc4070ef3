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

  /// Where the share with this number starts, for a call with shares. Each has from 0 to `count` elements,
  /// and the number `ranks` gives their end.
  [[nodiscard]] DTEST_HD u64 share_start(u32 number) const {
    if (number == 0) return 0;
    const u64 bits = combine(recipe.key1, number);
    // Empty and full shares are the likeliest to go wrong.
    const u64 lead = (bits & 3) == 0 ? 0 : (bits & 3) == 1 ? count : (bits >> 2) % (count + 1);
    return (number * count + lead) / 2;
  }
  /// The number of a rank's share, and the other way round. Half of the all-gathers have them in reverse.
  [[nodiscard]] DTEST_HD u32 share_number(u32 of) const {
    return collective == Collective::all_gather_v && (recipe.key1 & 1) != 0 ? recipe.ranks - 1 - of : of;
  }
  /// Where this rank's part of a buffer with blocks starts.
  [[nodiscard]] DTEST_HD u64 own_start() const {
    return has_shares(collective) ? share_start(share_number(rank)) : rank * count;
  }
  [[nodiscard]] DTEST_HD u64 count_of(bool has_blocks) const {
    if (!has_shares(collective)) return has_blocks ? count * recipe.ranks : count;
    return has_blocks ? share_start(recipe.ranks) : share_start(share_number(rank) + 1) - own_start();
  }

  /// Rank 0 gets nothing from an exclusive scan.
  [[nodiscard]] DTEST_HD bool has_undefined_output() const {
    return collective == Collective::exscan && rank == 0;
  }

  /// In place, one buffer of a rooted call is only an input or only an output on all ranks but the root.
  [[nodiscard]] DTEST_HD u64 input_count() const {
    if (only_root_sends(collective) && rank != root && in_place()) return 0;
    return count_of(input_has_blocks(collective));
  }
  [[nodiscard]] DTEST_HD u64 output_count() const {
    const bool gets_nothing = (only_root_receives(collective) && rank != root) || has_undefined_output();
    return gets_nothing && in_place() ? 0 : count_of(output_has_blocks(collective));
  }
  /// Of the larger buffer.
  [[nodiscard]] DTEST_HD u64 elements() const {
    return input_count() > output_count() ? input_count() : output_count();
  }
  [[nodiscard]] DTEST_HD u64 bytes() const { return elements() * recipe.format.bytes; }

  /// The index in the input of the memory that holds an output element, in place.
  [[nodiscard]] DTEST_HD u64 input_under(u64 index) const {
    if (!nested) return index;
    return input_has_blocks(collective) ? index + own_start() : index - own_start();
  }
  [[nodiscard]] DTEST_HD bool lies_on_input(u64 index) const {
    return in_place() && input_under(index) < input_count();
  }

  /// In place, MPI may use all of a reduce-scatter's input as scratch space.
  [[nodiscard]] DTEST_HD bool keeps_input() const {
    return !in_place() || collective == Collective::scatter ||
           (output_count() == 0 && !has_shares(collective));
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
