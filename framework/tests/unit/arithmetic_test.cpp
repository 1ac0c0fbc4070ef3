#include <dtest/backend.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "support.hpp"

namespace dtest::testing {
namespace {

/// A 16-bit float by IEEE 754's definition. It shares no code with dtest's conversions.
class ShortFloat {
 public:
  explicit ShortFloat(int fraction_bits) {
    const int exponent_bits = 15 - fraction_bits;
    const int bias = (1 << (exponent_bits - 1)) - 1;
    const int one = 1 << fraction_bits;
    const int infinity = ((1 << exponent_bits) - 1) * one;
    for (int bits = 0; bits <= infinity; ++bits) {
      const int significand = bits < one ? bits : one + bits % one;
      magnitudes_.push_back(std::ldexp(significand, std::max(bits / one, 1) - bias - fraction_bits));
    }
  }

  [[nodiscard]] double value_of(std::uint16_t bits) const {
    const std::size_t index = bits % sign;
    if (index > infinity()) return std::nan("");
    const double magnitude = index == infinity() ? HUGE_VAL : magnitudes_[index];
    return bits < sign ? magnitude : -magnitude;
  }

  /// Whether `bits` is the float nearest to `value`, and of two such the even one.
  [[nodiscard]] bool rounds_to(double value, std::uint16_t bits) const {
    if (std::isnan(value)) return std::isnan(value_of(bits));
    const double magnitude = std::min(std::abs(value), magnitudes_.back());
    auto index =
        static_cast<std::size_t>(std::ranges::lower_bound(magnitudes_, magnitude) - magnitudes_.begin());
    if (index > 0) {
      const double middle = (magnitudes_[index - 1] + magnitudes_[index]) / 2;
      if (magnitude < middle || (magnitude == middle && index % 2 == 1)) --index;
    }
    return bits == index + (std::signbit(value) ? sign : 0);
  }

 private:
  static constexpr std::size_t sign = 0x8000;

  [[nodiscard]] std::size_t infinity() const { return magnitudes_.size() - 1; }

  /// Indexed by the bits. Infinity stands here as the power of two after the largest float, as it rounds.
  std::vector<double> magnitudes_;
};

TEST_SUITE("arithmetic") {
  TEST_CASE("sums and products of every 16-bit float round to nearest even, in place too") {
    std::vector<std::uint16_t> every(1 << 16);
    std::iota(every.begin(), every.end(), 0);
    std::mt19937 random{1};
    for (const Dtype dtype : {Dtype::bfloat16, Dtype::float16}) {
      const ShortFloat reference{dtype == Dtype::float16 ? 10 : 7};
      for (const Op op : {Op::sum, Op::prod, Op::sum, Op::prod}) {
        std::vector<std::uint16_t> others = every;
        std::ranges::shuffle(others, random);
        std::vector<std::uint16_t> results = others;
        host_arithmetic::combine(dtype, op, every.data(), results.data(), results.data(), results.size());
        std::size_t wrong = 0;
        for (std::size_t i = 0; i < every.size(); ++i) {
          // A double is exact here, but for bfloat16 sums in which one term is too small to matter.
          const double left = reference.value_of(every[i]);
          const double right = reference.value_of(others[i]);
          wrong += reference.rounds_to(op == Op::sum ? left + right : left * right, results[i]) ? 0U : 1U;
        }
        INFO(name(dtype), " ", name(op));
        CHECK(wrong == 0);
      }
    }
  }
}

}  // namespace
}  // namespace dtest::testing
