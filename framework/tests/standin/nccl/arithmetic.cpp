#include "nccl/arithmetic.hpp"

#include <cuda_fp8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

namespace standin {
namespace {

// A format has the element's `Bits` and `apply<op>`. A float format also has `decode` and `encode`.

template <Combine op, class Real>
Real apply_real(Real a, Real b) {
  if constexpr (op == Combine::sum) return a + b;
  if constexpr (op == Combine::prod) return a * b;
  // NaN loses to a number.
  return (op == Combine::max ? a < b : b < a) || std::isnan(a) ? b : a;
}

template <class T>
struct Integer {
  using Bits = T;

  template <Combine op>
  static T apply(T a, T b) {
    using Wrapping = std::make_unsigned_t<std::common_type_t<T, int>>;
    if constexpr (op == Combine::sum)
      return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    if constexpr (op == Combine::prod)
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    return op == Combine::max ? std::max(a, b) : std::min(a, b);
  }
};

/// For the 16-bit formats, a float has over twice the precision, so rounding twice equals rounding once.
template <class Codec>
struct Float : Codec {
  template <Combine op, class Bits>
  static Bits apply(Bits a, Bits b) {
    return Codec::encode(apply_real<op>(Codec::decode(a), Codec::decode(b)));
  }
};

template <class Real, class Storage>
struct Native {
  using Bits = Storage;
  static Real decode(Bits bits) { return std::bit_cast<Real>(bits); }
  static Bits encode(Real value) { return std::bit_cast<Bits>(value); }
};

constexpr std::uint16_t nan16 = 0x7fff;

/// Drops the low `shift` bits, rounding to nearest and ties to even.
constexpr std::uint32_t round_off(std::uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

struct Bfloat16 {
  using Bits = std::uint16_t;
  static float decode(Bits bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
  static Bits encode(float value) {
    return std::isnan(value) ? nan16 : static_cast<Bits>(round_off(std::bit_cast<std::uint32_t>(value), 16));
  }
};

// CUDA's host conversions would do, but they are several times slower and do not vectorise.
struct Float16 {
  using Bits = std::uint16_t;
  static constexpr std::uint32_t infinity = 0x7c00;
  static constexpr std::uint32_t rebias = (127U - 15U) << 23;

  static float decode(Bits bits) {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t wide = (magnitude << 13) + (magnitude >= infinity ? 2 * rebias : rebias);
    const float value =
        magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F : std::bit_cast<float>(wide);
    return (bits & 0x8000) != 0 ? -value : value;
  }

  static Bits encode(float value) {
    const float size = std::fabs(value);
    // Beside 0.5 a float's last place is 2^-24, so this sum rounds to a subnormal's precision.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(size + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
    const std::uint32_t normal =
        std::min(round_off(std::bit_cast<std::uint32_t>(size) - rebias, 13), infinity);
    const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16) & 0x8000;
    return std::isnan(value) ? nan16 : static_cast<Bits>(sign | (size < 0x1p-14F ? subnormal : normal));
  }
};

/// Computes in float16 and saturates. With only 65,536 pairs of operands, each op is a table.
template <__nv_fp8_interpretation_t kind>
struct Float8 {
  using Bits = std::uint8_t;
  static float decode(Bits bits) { return Float16::decode(__nv_cvt_fp8_to_halfraw(bits, kind).x); }
  static Bits encode(float value) { return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, kind); }

  template <Combine op>
  static Bits apply(Bits a, Bits b) {
    static const auto table = tabulate(apply_real<op, float>);
    return table[a][b];
  }

  static auto tabulate(float (*op)(float, float)) {
    std::array<std::array<Bits, 256>, 256> table{};
    for (unsigned a = 0; a < 256; ++a) {
      for (unsigned b = 0; b < 256; ++b) {
        const float exact = op(decode(static_cast<Bits>(a)), decode(static_cast<Bits>(b)));
        table[a][b] = encode(Float16::decode(Float16::encode(exact)));
      }
    }
    return table;
  }
};

template <class Format>
struct Loops {
  using Bits = typename Format::Bits;

  template <Combine op>
  static void combine_as(std::byte* out, const std::byte* a, const std::byte* b, std::size_t count) {
    auto* results = reinterpret_cast<Bits*>(out);
    const auto* left = reinterpret_cast<const Bits*>(a);
    const auto* right = reinterpret_cast<const Bits*>(b);
    for (std::size_t i = 0; i < count; ++i) results[i] = Format::template apply<op>(left[i], right[i]);
  }

  static void combine(Combine op, std::byte* out, const std::byte* a, const std::byte* b, std::size_t count) {
    switch (op) {
      case Combine::sum: return combine_as<Combine::sum>(out, a, b, count);
      case Combine::prod: return combine_as<Combine::prod>(out, a, b, count);
      case Combine::max: return combine_as<Combine::max>(out, a, b, count);
      case Combine::min: return combine_as<Combine::min>(out, a, b, count);
    }
  }

  static void scale(std::byte* data, std::uint64_t scalar, std::size_t count) {
    auto* elements = reinterpret_cast<Bits*>(data);
    for (std::size_t i = 0; i < count; ++i) {
      elements[i] = Format::template apply<Combine::prod>(static_cast<Bits>(scalar), elements[i]);
    }
  }

  static void divide(std::byte* data, int divisor, std::size_t count) {
    auto* elements = reinterpret_cast<Bits*>(data);
    const auto wide_divisor = static_cast<std::common_type_t<Bits, int>>(divisor);
    for (std::size_t i = 0; i < count; ++i) elements[i] = static_cast<Bits>(elements[i] / wide_divisor);
  }

  template <Bits exponent>
  static void flush(std::byte* data, std::size_t count) {
    constexpr auto sign = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));
    auto* elements = reinterpret_cast<Bits*>(data);
    for (std::size_t i = 0; i < count; ++i)
      elements[i] = (elements[i] & exponent) == 0 ? elements[i] & sign : elements[i];
  }

  static std::uint64_t reciprocal(int n) {
    return Format::encode(static_cast<decltype(Format::decode(0))>(1.0 / n));
  }
  static double value(const std::byte* element) {
    return Format::decode(*reinterpret_cast<const Bits*>(element));
  }
};

template <class T>
constexpr Arithmetic integer() {
  using L = Loops<Integer<T>>;
  return {sizeof(T), false, L::combine, L::scale, L::divide, nullptr, nullptr, nullptr};
}

/// `exponent` is the mask of the exponent's bits.
template <class Format, typename Format::Bits exponent>
constexpr Arithmetic floating() {
  using L = Loops<Format>;
  return {sizeof(typename Format::Bits), true, L::combine, L::scale, nullptr, L::reciprocal, L::value,
          L::template flush<exponent>};
}

// In the order of ncclDataType_t.
constexpr std::array types{
    integer<std::int8_t>(),
    integer<std::uint8_t>(),
    integer<std::int32_t>(),
    integer<std::uint32_t>(),
    integer<std::int64_t>(),
    integer<std::uint64_t>(),
    floating<Float<Float16>, 0x7c00>(),
    floating<Float<Native<float, std::uint32_t>>, 0x7f800000>(),
    floating<Float<Native<double, std::uint64_t>>, 0x7ff0000000000000>(),
    floating<Float<Bfloat16>, 0x7f80>(),
    floating<Float8<__NV_E4M3>, 0x78>(),
    floating<Float8<__NV_E5M2>, 0x7c>(),
};

}  // namespace

const Arithmetic& arithmetic_of(ncclDataType_t type) { return types.at(type); }

}  // namespace standin
