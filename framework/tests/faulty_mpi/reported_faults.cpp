// Faults modelled on bug reports against real libraries.

#include <algorithm>
#include <limits>

#include "damage.hpp"
#include "fault.hpp"

namespace faulty_mpi {
namespace {

// open-mpi/ompi 8045 saturates narrow sums in its vector loop. That shows only on overflow, so this loop
// has one bit less.
bool is_narrow_vector_sum(const Call& c) {
  return c.op == MPI_SUM && c.is_integer() && c.width <= 2 && c.bytes() >= 16 && c.ranks > 1;
}

void saturate_at_half_range(Call& c) {
  transform_integers(c, c.output, []<class T>(T x) {
    return std::clamp<T>(x, std::numeric_limits<T>::min() / 2, std::numeric_limits<T>::max() / 2);
  });
}

// Flipping the top bit on the way in and out swaps the signed and the unsigned order.
void flip_top_bits(const Call& c, std::span<std::byte> buffer) {
  for (std::size_t i = c.width - 1; i < buffer.size(); i += c.width) buffer[i] ^= std::byte{0x80};
}
void flip_contribution(Call& c) { flip_top_bits(c, c.contribution); }
void flip_output(Call& c) { flip_top_bits(c, c.output); }

// open-mpi/ompi 10648. MPI_UNSIGNED_LONG is left alone: where it has that bug, a second swap would cure it.
bool compares_uint64(const Call& c) { return c.compares() && c.type == MPI_UINT64_T; }
bool compares_c_int(const Call& c) { return c.compares() && c.type == MPI_INT; }

// NVIDIA/nccl 1950.
bool is_one_rank_with_tail(const Call& c) {
  return c.ranks == 1 && c.op == MPI_SUM && c.is_floating() && c.count > 4096 && c.count % 4096 != 0;
}
void leave_tail_of_4096_unwritten(Call& c) { leave_unwritten(c, c.count - c.count % 4096, to_end); }

// NVIDIA/nccl-tests 167.
bool is_sum_in_size_window(const Call& c) {
  return c.op == MPI_SUM && c.bytes() >= 192 * kib && c.bytes() <= 200 * kib && c.on_last_rank();
}
void withhold_last_eighth(Call& c) { withhold(c, c.count - c.count / 8, to_end); }

// NVIDIA/nccl 2001 and vllm-project/vllm 2760: a rank reads a cache line before its peers have written it.
bool is_unlucky_at_1mib(const Call& c) { return c.bytes() == mib && c.ranks > 1 && draw(10) < 3; }
bool loses_rare_race(const Call& c) { return c.ranks > 1 && c.rank == 1 && draw(250) == 0; }
void leave_some_line_unreduced(Call& c) {
  const std::size_t line = std::max<std::size_t>(64 / c.width, 1);
  leave_unreduced(c, draw(c.count) / line * line, line);
}

// ROCm/rccl 1556.
bool has_tail_of_128(const Call& c) { return c.bytes() > 128 && c.bytes() % 128 != 0; }
void leave_tail_of_128_unreduced(Call& c) { leave_unreduced(c, c.bytes() / 128 * 128 / c.width, to_end); }

// ROCm/rocm-systems 10322. An average reaches MPI as a sum, so n times the sum ends up as an unscaled one.
bool is_midsize_float_sum(const Call& c) {
  return c.op == MPI_SUM && c.is_floating() && c.bytes() >= 8 * kib && c.bytes() <= 16 * mib;
}
void scale_by_ranks(Call& c) {
  transform_floats(c, c.output, [&]<class T>(T x) { return x * static_cast<T>(c.ranks); });
}

// NVIDIA/nccl 434. Every rank takes part in a second sum, in float64, which shows where float32 had to round.
bool is_float32_sum_of_several(const Call& c) {
  return c.op == MPI_SUM && c.is(Number::floating, 4) && c.ranks > 1;
}

void start_wide_sum(Call& c) {
  const auto input = elements<float>(c.contribution);
  c.side_data.assign(input.begin(), input.end());
  start_side_sum(c);
}

void round_differently_on_last_rank(Call& c) {
  if (c.on_last_rank()) round_the_other_way(elements<float>(c.output), c.side_data);
}

// open-mpi/ompi 10094 overflows an int offset at 2 GiB. This offset has 16 bits, to be within a test's reach.
bool outgrows_16_bit_offset(const Call& c) { return c.count > 65536; }
void wrap_offset(Call& c) {
  std::ranges::copy(slice(c, c.output, 65536, 65536), c.output.begin());
  leave_unwritten(c, 65536, 65536);
}

}  // namespace

std::vector<Fault> reported_faults() {
  return {
      {.name = "saturates_at_half_range", .when = is_narrow_vector_sum, .after = saturate_at_half_range},
      {.name = "unsigned_compared_as_signed",
       .when = compares_uint64,
       .before = flip_contribution,
       .after = flip_output},
      {.name = "c_int_compared_as_unsigned",
       .when = compares_c_int,
       .before = flip_contribution,
       .after = flip_output},
      {.name = "one_rank_tail", .when = is_one_rank_with_tail, .after = leave_tail_of_4096_unwritten},
      {.name = "sum_192_to_200_kib", .when = is_sum_in_size_window, .before = withhold_last_eighth},
      {.name = "flaky_at_1_mib", .when = is_unlucky_at_1mib, .after = leave_some_line_unreduced},
      {.name = "rare_race", .when = loses_rare_race, .after = leave_some_line_unreduced},
      {.name = "tail_of_128", .when = has_tail_of_128, .after = leave_tail_of_128_unreduced},
      {.name = "wrong_scale", .when = is_midsize_float_sum, .after = scale_by_ranks},
      {.name = "one_rank_one_ulp",
       .when = is_float32_sum_of_several,
       .before = start_wide_sum,
       .after = round_differently_on_last_rank},
      {.name = "offset_wraps", .when = outgrows_16_bit_offset, .after = wrap_offset},
  };
}

}  // namespace faulty_mpi
