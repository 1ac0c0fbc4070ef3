// A plain all-reduce of one element, in any order of combining, to hold the oracle against.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "oracle/oracle.hpp"

namespace dtest::oracle {

inline u64 poison_at(const Recipe& recipe, u64 index) {
  if (recipe.sentinels != 0) return poison_for(recipe.format, expected_at(recipe, index).bits);
  return visit_reduction(recipe, [&](auto rule) -> u64 { return rule.poison(recipe, Site{recipe, index}); });
}

}  // namespace dtest::oracle

namespace dtest::testing {

/// Holds every 64-bit integer and every double exactly.
using Real = long double;

class Reference {
 public:
  Reference(const oracle::Recipe& recipe, u64 seed)
      : recipe_(recipe), format_(recipe.format), random_(seed) {}

  /// Whether no partial result so far was rounded, wrapped, -0 or subnormal.
  [[nodiscard]] bool stayed_exact() const { return exact_; }

  [[nodiscard]] Real value_of(u64 bits) const {
    if (format_.is_float) return decode_float(format_, bits);
    return format_.is_signed ? static_cast<Real>(static_cast<std::int64_t>(extend(format_, bits)))
                             : static_cast<Real>(bits);
  }

  /// The reduction of element `index` over a random tree, without rank `dropped` if that is a rank.
  u64 reduce(u64 index, u32 dropped = ~0U) {
    const bool scale_first = recipe_.op == Op::avg && format_.is_float && random_() % 2 == 0;
    const Real reciprocal = scale_first ? value_of(encode_float(format_, 1.0 / recipe_.ranks)) : 1;
    std::vector<Real> terms;
    for (u32 rank = 0; rank < recipe_.ranks; ++rank) {
      if (rank == dropped) continue;
      const Real input = rounded(value_of(oracle::input_at(recipe_, rank, index)));
      terms.push_back(input == 0 ? input : rounded(input * reciprocal * oracle::scalar_of(recipe_, rank)));
    }
    const bool chain = random_() % 2 == 0;  // the deepest tree, or a bushy one
    while (terms.size() > 1) {
      std::swap(terms[random_() % (terms.size() - 1)], terms[terms.size() - 2]);
      if (!chain) std::swap(terms[random_() % terms.size()], terms.back());
      const Real last = terms.back();
      terms.pop_back();
      terms.back() = rounded(combine(terms.back(), last));
    }
    Real result = terms.front();
    if (recipe_.op == Op::avg && !scale_first) {
      result = format_.is_float ? rounded(result / recipe_.ranks)
                                : (result - std::fmod(result, recipe_.ranks)) / recipe_.ranks;
    }
    return bits_of(result);
  }

 private:
  [[nodiscard]] Real combine(Real a, Real b) const {
    if (recipe_.op == Op::prod) return a * b;
    if (recipe_.op == Op::min) return std::fmin(a, b);
    return recipe_.op == Op::max ? std::fmax(a, b) : a + b;
  }

  [[nodiscard]] u64 bits_of(Real value) const {
    if (format_.is_float) return encode_float(format_, static_cast<double>(value));
    const Real wrapped = std::fmod(value, 0x1p64L);
    return static_cast<u64>(wrapped < 0 ? wrapped + 0x1p64L : wrapped) & format_.mask();
  }

  Real rounded(Real value) {
    const u64 bits = bits_of(value);
    const Real result = value_of(bits);
    const bool tiny =
        format_.is_float && bits != 0 && (bits & ~format_.sign_bit()) < format_.smallest_normal();
    if (result != value || tiny) exact_ = false;
    return result;
  }

  oracle::Recipe recipe_;
  Format format_;
  std::mt19937_64 random_;
  bool exact_ = true;
};

/// Calls `visit(dtype, op)` for all of both.
template <class Visit>
void each_reduction(Visit visit) {
  for (int dtype = 0; dtype <= static_cast<int>(Dtype::float64); ++dtype) {
    for (int op = 0; op <= static_cast<int>(Op::premulsum); ++op)
      visit(static_cast<Dtype>(dtype), static_cast<Op>(op));
  }
}

}  // namespace dtest::testing
