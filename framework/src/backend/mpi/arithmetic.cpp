#include "backend/mpi/arithmetic.hpp"

#include "core/format.hpp"

namespace dtest::mpi {
namespace {

/// output[i] = function(input[i], output[i]), in float32. The format is a copy, so that no store can change
/// it.
template <class Bits, class Function>
void map_narrow(Format format, const void* input, void* output, std::size_t count, Function function) {
  const auto* in = static_cast<const Bits*>(input);
  auto* out = static_cast<Bits*>(output);
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = static_cast<Bits>(narrow(format, function(widen(format, in[i]), widen(format, out[i]))));
  }
}

template <class Function>
void map_narrow(Dtype dtype, const void* input, void* output, std::size_t count, Function function) {
  const Format format = format_of(dtype);
  if (format.bytes == 1) return map_narrow<std::uint8_t>(format, input, output, count, function);
  map_narrow<std::uint16_t>(format, input, output, count, function);
}

template <class T, class Function>
void map(View input, void* output, Function function) {
  const auto* in = static_cast<const T*>(input.data);
  auto* out = static_cast<T*>(output);
  for (std::size_t i = 0; i < input.count; ++i) out[i] = static_cast<T>(function(in[i]));
}

/// `function` takes and gives a float or a double.
template <class Function>
void map_floats(View input, void* output, Function function) {
  if (input.dtype == Dtype::float64) return map<double>(input, output, function);
  if (input.dtype == Dtype::float32) return map<float>(input, output, function);
  map_narrow(input.dtype, input.data, output, input.count, [=](float in, float) { return function(in); });
}

/// `function` takes the element in its own type.
template <class Function>
void map_integers(View input, void* output, Function function) {
  switch (input.dtype) {
    case Dtype::int8: return map<std::int8_t>(input, output, function);
    case Dtype::uint8: return map<std::uint8_t>(input, output, function);
    case Dtype::int16: return map<std::int16_t>(input, output, function);
    case Dtype::uint16: return map<std::uint16_t>(input, output, function);
    case Dtype::int32: return map<std::int32_t>(input, output, function);
    case Dtype::uint32: return map<u32>(input, output, function);
    case Dtype::int64: return map<std::int64_t>(input, output, function);
    default: return map<u64>(input, output, function);
  }
}

}  // namespace

DTEST_VECTORIZED void combine_narrow(Dtype dtype, Op op, const void* in, void* inout, std::size_t count) {
  switch (op) {
    case Op::prod: return map_narrow(dtype, in, inout, count, [](float a, float b) { return a * b; });
    case Op::min: return map_narrow(dtype, in, inout, count, [](float a, float b) { return a < b ? a : b; });
    case Op::max: return map_narrow(dtype, in, inout, count, [](float a, float b) { return a > b ? a : b; });
    default: return map_narrow(dtype, in, inout, count, [](float a, float b) { return a + b; });
  }
}

DTEST_VECTORIZED void scale(View input, void* output) {
  const Format format = format_of(input.dtype);
  const u64 bits = encode(format, input.scalar);
  if (format.is_float) {
    const double factor = decode_float(format, bits);
    map_floats(input, output, [factor]<class T>(T value) { return value * static_cast<T>(factor); });
  } else {
    map_integers(input, output, [bits](auto value) { return static_cast<u64>(value) * bits; });
  }
}

DTEST_VECTORIZED void divide(View data, int divisor) {
  if (format_of(data.dtype).is_float) {
    map_floats(data, data.data, [divisor]<class T>(T value) { return value / static_cast<T>(divisor); });
  } else {
    map_integers(data, data.data, [divisor]<class T>(T value) {
      // A double holds 32 bits and the quotient's whole part exactly, and divides in vector registers.
      using Wide = std::conditional_t<sizeof(T) == 8, T, double>;
      return static_cast<Wide>(value) / static_cast<Wide>(divisor);
    });
  }
}

}  // namespace dtest::mpi
