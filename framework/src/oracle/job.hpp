// One rank's buffers in a trial, and the summary of checking them.
#pragma once

#include <cstddef>

#include "core/hash.hpp"
#include "oracle/recipe.hpp"

namespace dtest::oracle {

/// Bytes watched on each side of a buffer.
inline constexpr u32 guard_bytes = 256;

struct Span {
  std::byte* data = nullptr;  ///< The first element. The guards lie around the elements.
};

struct Job {
  Recipe recipe;
  u32 rank = 0;
  u64 count = 0;
  Span input;
  Span output;  ///< The same as `input` in place.

  [[nodiscard]] DTEST_HD bool in_place() const { return input.data == output.data; }
  [[nodiscard]] DTEST_HD u64 bytes() const { return count * recipe.format.bytes; }
};

/// The parts of a job's memory. Positions count elements in the first two, and bytes in the guards.
enum Region : u32 { output, input, before_output, after_output, before_input, after_input, region_count };

DTEST_HD inline std::byte* start_of(const Job& job, u32 region) {
  const bool of_input = region == input || region >= before_input;
  std::byte* data = of_input ? job.input.data : job.output.data;
  if (region <= input) return data;
  return region == before_output || region == before_input ? data - guard_bytes : data + job.bytes();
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
  Tally::Counter digest = 0;   ///< Of a bounded output, to compare it between ranks.
  Tally::Counter checked = 0;  ///< Set on a device, so that a kernel that never ran is not a pass.
};

}  // namespace dtest::oracle
