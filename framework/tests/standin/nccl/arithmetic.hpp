#pragma once

// NCCL's ring and tree arithmetic: every step rounds to the element type. Shares nothing with dtest's oracle.

#include <nccl.h>

#include <cstddef>
#include <cstdint>

namespace standin {

enum class Combine { sum, prod, max, min };

struct Arithmetic {
  std::size_t element_size;
  bool is_float;

  /// out[i] = a[i] op b[i]; `out` may be `a`.
  void (*combine)(Combine op, std::byte* out, const std::byte* a, const std::byte* b, std::size_t count);

  /// Multiplies by the element whose bits are `scalar`.
  void (*scale)(std::byte* data, std::uint64_t scalar, std::size_t count);

  /// Integers only. Rounds toward zero.
  void (*divide)(std::byte* data, int divisor, std::size_t count);

  /// Floats only: the bits of 1/n, and the value of one element.
  std::uint64_t (*reciprocal)(int n);
  double (*value)(const std::byte* element);

  /// Floats only: turns each subnormal into the zero of its sign.
  void (*flush)(std::byte* data, std::size_t count);
};

/// By number, since headers before 2.24 lack their names.
constexpr int float8_e4m3 = 10;
constexpr int float8_e5m2 = 11;

const Arithmetic& arithmetic_of(ncclDataType_t type);

}  // namespace standin
