// What happened to a wrong output? Each explanation predicts the wrong values, and counts only if it gets all
// the samples right. docs/internals/methods.md gives the reasoning.
#pragma once

#include <bit>

#include "core/wrong_output.hpp"
#include "oracle/diagnosis/samples.hpp"

namespace dtest::oracle {

/// Leaves `team` and `trial` to the caller.
WrongOutput diagnose(const Scene& scene);

// The families of explanations. Each adds those that fit.
void guess_at_contributions(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses);
void guess_at_strays(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses);
void guess_at_saturation(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses);
void guess_at_zeros(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses);
void guess_at_overflow(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses);
void guess_at_damage(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses);

/// Whether predicting `bits` of information is too much for chance, after so many `tries`.
inline bool is_strong(double bits, std::size_t tries) {
  return bits >= 10 + static_cast<double>(std::bit_width(tries));
}

/// An element as a number.
inline double value_of(const Format& format, u64 bits) {
  if (format.is_float) return decode_float(format, bits);
  return format.is_signed ? static_cast<double>(static_cast<std::int64_t>(extend(format, bits)))
                          : static_cast<double>(bits);
}

inline double value_of(const Format& format, const Expectation& expected) {
  return expected.match == Expectation::Match::bits ? value_of(format, expected.bits) : expected.center;
}

}  // namespace dtest::oracle
