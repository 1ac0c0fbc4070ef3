// The arithmetic that host libraries lack: floats of 8 and 16 bits, scaling and dividing.
#include <dtest/backend.hpp>

#include "core/format.hpp"
#include "oracle/vectors.hpp"

namespace dtest::host_arithmetic {
namespace {

struct Operands {
  const void* left;
  const void* right;
  void* output;
  std::size_t count;
};

template <class T, class Function>
void zip(Operands operands, Function function) {
  const auto* left = static_cast<const T*>(operands.left);
  const auto* right = static_cast<const T*>(operands.right);
  auto* output = static_cast<T*>(operands.output);
  static const oracle::Vectors widest = oracle::detect_vectors();
  oracle::vectorized(widest, [=, count = operands.count] {
    const Function own = function;  // so that no store can change what it has captured
    T* const to = output;
    const T* const first = left;
    const T* const second = right;
    const std::size_t end = count;
    DTEST_INDEPENDENT
    for (std::size_t i = 0; i < end; ++i) to[i] = static_cast<T>(own(first[i], second[i]));
  });
}

// A bfloat16 is the upper half of a float32, which makes these two much shorter than `widen` and `narrow`.
float from_bfloat16(u32 bits) { return pun<float>(bits << 16); }

u32 to_bfloat16(float value) {
  const auto bits = pun<u32>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x7fff0000 : bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

/// `function` takes and gives floats or doubles.
template <class Function>
void zip_floats(Dtype dtype, Operands operands, Function function) {
  if (dtype == Dtype::float64) return zip<double>(operands, function);
  if (dtype == Dtype::float32) return zip<float>(operands, function);
  if (dtype == Dtype::bfloat16) {
    return zip<std::uint16_t>(operands, [function](u32 left, u32 right) {
      return to_bfloat16(function(from_bfloat16(left), from_bfloat16(right)));
    });
  }
  const auto widened = [format = format_of(dtype), function](u32 left, u32 right) {
    return narrow(format, function(widen(format, left), widen(format, right)));
  };
  size_of(dtype) == 1 ? zip<std::uint8_t>(operands, widened) : zip<std::uint16_t>(operands, widened);
}

/// `function` takes the elements in their own type.
template <class Function>
void zip_integers(Dtype dtype, Operands operands, Function function) {
  switch (dtype) {
    case Dtype::int8: return zip<std::int8_t>(operands, function);
    case Dtype::uint8: return zip<std::uint8_t>(operands, function);
    case Dtype::int16: return zip<std::int16_t>(operands, function);
    case Dtype::uint16: return zip<std::uint16_t>(operands, function);
    case Dtype::int32: return zip<std::int32_t>(operands, function);
    case Dtype::uint32: return zip<u32>(operands, function);
    case Dtype::int64: return zip<std::int64_t>(operands, function);
    default: return zip<u64>(operands, function);
  }
}

/// Integers compute without a sign, so that they wrap.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::conditional_t<sizeof(T) == 8, u64, u32>>(value);
  } else {
    return value;
  }
}

}  // namespace

void combine(Dtype dtype, Op op, const void* left, const void* right, void* output, std::size_t count) {
  const auto with = [&](auto function) {
    const Operands operands{left, right, output, count};
    format_of(dtype).is_float ? zip_floats(dtype, operands, function)
                              : zip_integers(dtype, operands, function);
  };
  switch (op) {
    case Op::prod: return with([](auto a, auto b) { return wrapping(a) * wrapping(b); });
    case Op::min: return with([](auto a, auto b) { return a < b ? a : b; });
    case Op::max: return with([](auto a, auto b) { return a > b ? a : b; });
    default: return with([](auto a, auto b) { return wrapping(a) + wrapping(b); });
  }
}

void scale(View input, void* output) {
  const Format format = format_of(input.dtype);
  const u64 bits = encode(format, input.scalar);
  const Operands operands{input.data, input.data, output, input.count};
  if (format.is_float) {
    const double factor = decode_float(format, bits);
    zip_floats(input.dtype, operands,
               [factor]<class T>(T value, T) { return value * static_cast<T>(factor); });
  } else {
    zip_integers(input.dtype, operands, [bits](auto value, auto) { return static_cast<u64>(value) * bits; });
  }
}

void divide(View data, int divisor) {
  const Operands operands{data.data, data.data, data.data, data.count};
  if (format_of(data.dtype).is_float) {
    zip_floats(data.dtype, operands,
               [divisor]<class T>(T value, T) { return value / static_cast<T>(divisor); });
  } else {
    zip_integers(data.dtype, operands, [divisor]<class T>(T value, T) {
      // A double holds 32 bits and the quotient's whole part exactly, and divides in vector registers.
      using Wide = std::conditional_t<sizeof(T) == 8, T, double>;
      return static_cast<Wide>(value) / static_cast<Wide>(divisor);
    });
  }
}

}  // namespace dtest::host_arithmetic
