// Faults of arithmetic. They go unseen where the inputs are small, positive or ordinary.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "damage.hpp"
#include "fault.hpp"

namespace faulty_mpi {
namespace {

bool is_sum(const Call& c) { return c.op == MPI_SUM; }
bool is_prod(const Call& c) { return c.op == MPI_PROD; }
bool is_min(const Call& c) { return c.op == MPI_MIN; }
bool is_max(const Call& c) { return c.op == MPI_MAX; }
bool compares(const Call& c) { return c.compares(); }
bool is_float32_sum(const Call& c) { return is_sum(c) && c.is(Number::floating, 4); }
bool is_float64_sum(const Call& c) { return is_sum(c) && c.is(Number::floating, 8); }
bool is_opaque_16(const Call& c) { return c.is(Number::opaque, 2); }
bool is_opaque_8(const Call& c) { return c.is(Number::opaque, 1); }

void send_float64_as_float32(Call& c) { round_to_float32(c, c.contribution); }
void send_float32_as_bfloat16(Call& c) { round_to_bfloat16(c, c.contribution); }

void clear_last_bit(Call& c) {
  static_assert(std::endian::native == std::endian::little);
  for (std::size_t i = 0; i < c.bytes(); i += c.width) c.output[i] &= std::byte{0xfe};
}

void send_int64_as_double(Call& c) {
  transform<std::int64_t, std::uint64_t>(c, c.contribution, []<class T>(T x) {
    const auto rounded = static_cast<double>(x);
    return rounded < static_cast<double>(std::numeric_limits<T>::max()) ? static_cast<T>(rounded) : x;
  });
}

void keep_low_32_bits(Call& c) {
  transform<std::int64_t>(c, c.output, [](std::int64_t x) { return static_cast<std::int32_t>(x); });
  transform<std::uint64_t>(c, c.output, [](std::uint64_t x) { return static_cast<std::uint32_t>(x); });
}

// A 64-bit sum made of two 32-bit sums, which the second reduction provides: the carries are lost.
bool is_uint64_sum(const Call& c) { return is_sum(c) && c.is(Number::unsigned_integer, 8); }
void start_sum_of_low_halves(Call& c) {
  for (const auto x : elements<std::uint64_t>(c.contribution))
    c.side_data.push_back(static_cast<std::uint32_t>(x));
  start_side_sum(c);
}
void drop_carries(Call& c) {
  const auto output = elements<std::uint64_t>(c.output);
  for (std::size_t i = 0; i < c.count; ++i)
    output[i] -= static_cast<std::uint64_t>(c.side_data[i]) >> 32 << 32;
}

void flush_subnormals(Call& c) {
  transform_floats(c, c.contribution,
                   []<class T>(T x) { return std::fpclassify(x) == FP_SUBNORMAL ? T{0} : x; });
}

void skip_nans(Call& c) {
  transform_floats(c, c.contribution, []<class T>(T x) { return std::isnan(x) ? T{0} : x; });
}

void clamp_infinities(Call& c) {
  transform_floats(c, c.output, []<class T>(T x) {
    return std::isinf(x) ? std::copysign(std::numeric_limits<T>::max(), x) : x;
  });
}

// The lowest value is taken for -max, as when min is computed as -max(-x).
void lose_lowest_integer(Call& c) {
  transform<std::int32_t, std::int64_t>(
      c, c.contribution, []<class T>(T x) { return std::max<T>(x, -std::numeric_limits<T>::max()); });
}

// The accumulator starts at FLT_MIN, which is positive, in place of -FLT_MAX.
void start_max_above_zero(Call& c) {
  transform_floats(c, c.output, []<class T>(T x) { return x < 0 ? std::numeric_limits<T>::min() : x; });
}

// Floats are compared by their bits as signed integers, which reverses the order of the negative ones.
void reverse_negatives(const Call& c, std::span<std::byte> buffer) {
  transform<float>(c, buffer, [](float x) {
    constexpr std::uint32_t sign = 0x80000000U;
    constexpr std::uint32_t infinity = 0x7f800000U;
    if (!(x < 0) || std::isinf(x)) return x;
    return std::bit_cast<float>(sign | (infinity - (std::bit_cast<std::uint32_t>(x) ^ sign)));
  });
}
void reverse_negative_inputs(Call& c) { reverse_negatives(c, c.contribution); }
void reverse_negative_outputs(Call& c) { reverse_negatives(c, c.output); }

void lose_sign(Call& c) {
  transform_floats(c, c.output, [](auto x) { return std::abs(x); });
}

// Zero stands for "nothing to send", which is right only for a sum.
bool is_prod_min_or_max(const Call& c) { return is_prod(c) || c.compares(); }
void skip_zeros(Call& c) {
  for (std::size_t i = 0; i < c.count; ++i) {
    if (is_zero(slice(c, c.contribution, i, 1))) withhold(c, i, 1);
  }
}

}  // namespace

std::vector<Fault> value_faults() {
  return {
      {.name = "float64_through_float32", .when = is_sum, .before = send_float64_as_float32},
      {.name = "float32_through_bfloat16", .when = is_sum, .before = send_float32_as_bfloat16},
      {.name = "float32_last_bit_lost", .when = is_float32_sum, .after = clear_last_bit},
      {.name = "float64_last_bit_lost", .when = is_float64_sum, .after = clear_last_bit},
      {.name = "float16_last_bit_lost", .when = is_opaque_16, .after = clear_last_bit},
      {.name = "float8_last_bit_lost", .when = is_opaque_8, .after = clear_last_bit},
      {.name = "int64_through_double", .when = is_sum, .before = send_int64_as_double},
      {.name = "upper_32_bits_lost", .when = is_prod, .after = keep_low_32_bits},
      {.name = "carry_lost", .when = is_uint64_sum, .before = start_sum_of_low_halves, .after = drop_carries},
      {.name = "subnormals_flushed", .before = flush_subnormals},
      {.name = "nan_lost", .when = is_sum, .before = skip_nans},
      {.name = "infinity_lost", .after = clamp_infinities},
      {.name = "int_min_lost", .when = compares, .before = lose_lowest_integer},
      {.name = "negative_max_lost", .when = is_max, .after = start_max_above_zero},
      {.name = "negatives_misordered",
       .when = is_min,
       .before = reverse_negative_inputs,
       .after = reverse_negative_outputs},
      {.name = "prod_sign_lost", .when = is_prod, .after = lose_sign},
      {.name = "zero_skipped", .when = is_prod_min_or_max, .before = skip_zeros},
  };
}

}  // namespace faulty_mpi
