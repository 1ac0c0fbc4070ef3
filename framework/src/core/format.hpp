// Element types as data. One routine then serves every type, which keeps builds and kernels small.
#pragma once

#include <dtest/types.hpp>

#include "util/portable.hpp"

namespace dtest {

struct Format {
  u32 bytes = 4;
  bool is_float = false;
  bool is_signed = false;
  bool has_infinity = false;
  u32 mantissa = 0;  ///< Stored mantissa bits.
  int bias = 0;
  u64 largest = 0;  ///< The bits of the largest finite value.

  [[nodiscard]] DTEST_HD u32 width() const { return 8 * bytes; }
  [[nodiscard]] DTEST_HD u64 mask() const { return low_bits<u64>(width()); }
  [[nodiscard]] DTEST_HD u64 sign_bit() const { return u64{1} << (width() - 1); }
  [[nodiscard]] DTEST_HD u64 smallest_normal() const { return u64{1} << mantissa; }
  [[nodiscard]] DTEST_HD u64 infinity() const { return largest + 1; }
  [[nodiscard]] DTEST_HD u64 nan() const { return sign_bit() - 1; }
  [[nodiscard]] DTEST_HD int min_exponent() const { return 1 - bias; }
  [[nodiscard]] DTEST_HD int max_exponent() const { return static_cast<int>(largest >> mantissa) - bias; }
  /// Every integer of this many bits, with either sign that the type has, is representable.
  [[nodiscard]] DTEST_HD u32 digits() const {
    return is_float ? mantissa + 1 : width() - (is_signed ? 1 : 0);
  }
  [[nodiscard]] DTEST_HD bool is_nan(u64 bits) const {
    return is_float && (bits & ~sign_bit()) > largest + (has_infinity ? 1 : 0);
  }
};

constexpr Format format_of(Dtype dtype) {
  const auto integer = [](u32 bytes, bool is_signed) {
    return Format{bytes, false, is_signed, false, 0, 0, low_bits<u64>(8 * bytes - (is_signed ? 1 : 0))};
  };
  switch (dtype) {
    case Dtype::int8: return integer(1, true);
    case Dtype::uint8: return integer(1, false);
    case Dtype::int16: return integer(2, true);
    case Dtype::uint16: return integer(2, false);
    case Dtype::int32: return integer(4, true);
    case Dtype::uint32: return integer(4, false);
    case Dtype::int64: return integer(8, true);
    case Dtype::uint64: return integer(8, false);
    case Dtype::float8_e4m3: return {1, true, true, false, 3, 7, 0x7e};
    case Dtype::float8_e5m2: return {1, true, true, true, 2, 15, 0x7b};
    case Dtype::float16: return {2, true, true, true, 10, 15, 0x7bff};
    case Dtype::bfloat16: return {2, true, true, true, 7, 127, 0x7f7f};
    case Dtype::float32: return {4, true, true, true, 23, 127, 0x7f7fffff};
    case Dtype::float64: return {8, true, true, true, 52, 1023, 0x7fefffffffffffff};
  }
  throw Error("not a dtype");
}

/// A float of 8 or 16 bits as a float32, exactly.
DTEST_HD inline float widen(const Format& format, u32 bits) {
  const auto sign = static_cast<u32>(format.sign_bit());
  const auto largest = static_cast<u32>(format.largest);
  const u32 magnitude = bits & (sign - 1);
  const auto rebias = static_cast<u32>(127 - format.bias) << 23;
  const u32 normal = (magnitude << (23 - format.mantissa)) + rebias;
  // By a subtraction, as some processors take a hundred cycles to multiply a subnormal.
  constexpr u32 unit = 1U << 23;
  const auto subnormal = pun<u32>(pun<float>(normal + unit) - pun<float>(rebias + unit));
  const u32 is_subnormal = magnitude < 1U << format.mantissa ? ~0U : 0U;
  const u32 finite = (subnormal & is_subnormal) | (normal & ~is_subnormal);
  const u32 not_finite = magnitude == (format.has_infinity ? largest + 1 : 0) ? 0x7f800000 : 0x7fc00000;
  const u32 is_finite = magnitude <= largest ? ~0U : 0U;  // a mask: a branch would stop vectorisation
  return pun<float>((finite & is_finite) | (not_finite & ~is_finite) |
                    ((bits & sign) << (32 - format.width())));
}

/// A float32 rounded to nearest even in 8 or 16 bits. The 8-bit types saturate, as in NCCL.
DTEST_HD inline u32 narrow(const Format& format, float value) {
  const auto bits = pun<u32>(value);
  const u32 magnitude = bits & 0x7fffffff;
  const u32 shift = 23 - format.mantissa;
  const auto rebias = static_cast<u32>(127 - format.bias);
  const u32 normal = ((magnitude + (1U << (shift - 1)) - 1 + ((magnitude >> shift) & 1)) >> shift) -
                     (rebias << format.mantissa);
  // Adding a number whose last place is the smallest subnormal makes the hardware do the rounding.
  const u32 anchor = (rebias + 1 + shift) << 23;
  const u32 subnormal = pun<u32>(pun<float>(magnitude) + pun<float>(anchor)) - anchor;
  const u32 is_subnormal = magnitude < ((rebias + 1) << 23) ? ~0U : 0U;
  const u32 rounded = (subnormal & is_subnormal) | (normal & ~is_subnormal);
  const u32 limit = static_cast<u32>(format.largest) + (format.bytes == 2 ? 1 : 0);
  const u32 result = magnitude > 0x7f800000 ? static_cast<u32>(format.nan())
                     : rounded < limit      ? rounded
                                            : limit;
  return result | ((bits >> 31) << (format.width() - 1));
}

DTEST_HD inline double decode_float(const Format& format, u64 bits) {
  if (format.bytes == 8) return pun<double>(bits);
  const auto low = static_cast<u32>(bits);
  return static_cast<double>(format.bytes == 4 ? pun<float>(low) : widen(format, low));
}

DTEST_HD inline u64 encode_float(const Format& format, double value) {
  if (format.bytes == 8) return pun<u64>(value);
  const auto single = static_cast<float>(value);
  return format.bytes == 4 ? pun<u32>(single) : narrow(format, single);
}

/// An integer's bits, sign-extended to 64 if the type is signed.
DTEST_HD inline u64 extend(const Format& format, u64 bits) {
  return format.is_signed ? (bits ^ format.sign_bit()) - format.sign_bit() : bits;
}

/// `value` in any type. For an integer type it must be a whole number in range.
DTEST_HD inline u64 encode(const Format& format, double value) {
  if (format.is_float) return encode_float(format, value);
  return format.is_signed ? static_cast<u64>(static_cast<std::int64_t>(value)) & format.mask()
                          : static_cast<u64>(value);
}

/// 2 to the power of a double's normal `exponent`.
DTEST_HD inline double power_of_two(int exponent) {
  return pun<double>(static_cast<u64>(exponent + 1023) << 52);
}

DTEST_HD inline u64 load(const Format& format, const void* data, u64 index) {
  switch (format.bytes) {
    case 1: return static_cast<const std::uint8_t*>(data)[index];
    case 2: return static_cast<const std::uint16_t*>(data)[index];
    case 4: return static_cast<const u32*>(data)[index];
    default: return static_cast<const u64*>(data)[index];
  }
}

DTEST_HD inline void store(const Format& format, void* data, u64 index, u64 bits) {
  switch (format.bytes) {
    case 1: static_cast<std::uint8_t*>(data)[index] = static_cast<std::uint8_t>(bits); break;
    case 2: static_cast<std::uint16_t*>(data)[index] = static_cast<std::uint16_t>(bits); break;
    case 4: static_cast<u32*>(data)[index] = static_cast<u32>(bits); break;
    default: static_cast<u64*>(data)[index] = bits;
  }
}

}  // namespace dtest
