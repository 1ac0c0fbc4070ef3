#include <dtest/backend.hpp>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "core/format.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

TEST_SUITE("arithmetic") {
  TEST_CASE("every 16-bit float rounds as the oracle's conversions do, in place too") {
    std::vector<std::uint16_t> every(1 << 16);
    std::iota(every.begin(), every.end(), 0);
    std::mt19937 random{1};
    for (const Dtype dtype : {Dtype::bfloat16, Dtype::float16}) {
      const Format format = format_of(dtype);
      for (const Op op : {Op::sum, Op::prod, Op::sum, Op::prod}) {
        std::vector<std::uint16_t> others = every;
        std::ranges::shuffle(others, random);
        std::vector<std::uint16_t> results = others;
        host_arithmetic::combine(dtype, op, every.data(), results.data(), results.data(), results.size());
        std::size_t wrong = 0;
        for (std::size_t i = 0; i < every.size(); ++i) {
          const float left = widen(format, every[i]);
          const float right = widen(format, others[i]);
          const u32 expected = narrow(format, op == Op::sum ? left + right : left * right);
          wrong += (format.is_nan(expected) ? format.is_nan(results[i]) : results[i] == expected) ? 0U : 1U;
        }
        CHECK(wrong == 0);
      }
    }
  }
}

}  // namespace
}  // namespace dtest::testing
