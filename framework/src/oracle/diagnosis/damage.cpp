// Values that are the right ones, damaged: clamped, zeroed, overflowed, rounded, or with one bit flipped.
#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "oracle/diagnosis/diagnosis.hpp"
#include "oracle/diagnosis/explain.hpp"
#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

/// The result before an integer type wraps it.
double unwrapped(const Recipe& recipe, const Sample& sample) {
  if (recipe.overflows == 0) return value_of(recipe.format, sample.expected);
  double result = recipe.op == Op::prod ? 1 : 0;
  for (u32 rank = 0; rank < recipe.ranks; ++rank) {
    const double term = value_of(recipe.format, input_at(recipe, rank, sample.origin.index));
    result = recipe.op == Op::prod ? result * term : result + term;
  }
  return result;
}

/// Whether it is an end of the range of this type, or of a narrower one.
bool is_limit(const Format& format, u64 bits) {
  const double value = value_of(format, bits);
  for (const Dtype dtype :
       {Dtype::int8, Dtype::uint8, Dtype::int16, Dtype::uint16, Dtype::int32, Dtype::uint32, Dtype::int64,
        Dtype::uint64, Dtype::float8_e4m3, Dtype::float8_e5m2, Dtype::float16, Dtype::bfloat16,
        Dtype::float32, Dtype::float64}) {
    const Format narrow = format_of(dtype);
    if (narrow.is_float != format.is_float || narrow.bytes > format.bytes) continue;
    const double largest = value_of(narrow, narrow.largest);
    if (std::abs(value) == largest || (!narrow.is_float && narrow.is_signed && value == -largest - 1))
      return true;
  }
  return false;
}

/// The bit that makes the sample right, or -1.
int flipped_bit(const Format& format, const Sample& sample) {
  if (sample.expected.match == Expectation::Match::bits) {
    const u64 difference = sample.got ^ sample.expected.bits;
    return std::has_single_bit(difference) ? std::countr_zero(difference) : -1;
  }
  // Near the bound, or with few bits, some flip would land within it by chance.
  const double error = std::abs(decode_float(format, sample.got) - sample.expected.center);
  if (sample.expected.match != Expectation::Match::within || format.bytes < 4 ||
      error < 256 * sample.expected.radius)
    return -1;
  for (u32 bit = 0; bit < format.width(); ++bit) {
    if (sample.expected.accepts(format, sample.got ^ (u64{1} << bit))) return static_cast<int>(bit);
  }
  return -1;
}

/// The magnitudes that went into the element, which is what rounding errors are relative to.
double weight_of(const Recipe& recipe, const Sample& sample) {
  double weight = std::abs(value_of(recipe.format, sample.expected));
  if (recipe.rule == Rule::move || recipe.op == Op::prod || recipe.op == Op::min || recipe.op == Op::max)
    return weight * recipe.ranks;
  for (u32 rank = 0; rank < recipe.ranks; ++rank)
    weight += std::abs(value_of(recipe.format, input_at(recipe, rank, sample.origin.index)) *
                       scalar_of(recipe, rank));
  return weight;
}

/// Whether it is what is left of a float outside the range of the next narrower one.
bool is_out_of_range(const Recipe& recipe, const Sample& sample) {
  const Format& format = recipe.format;
  if (!format.is_float || format.bytes < 4) return false;
  const Format narrow = format_of(format.bytes == 8 ? Dtype::float32 : Dtype::float16);
  const double got = value_of(format, sample.got);
  const double expected = value_of(format, sample.expected);
  if (!std::isfinite(got)) return !(weight_of(recipe, sample) <= decode_float(narrow, narrow.largest));
  return std::abs(got - expected) <= decode_float(narrow, narrow.smallest_normal()) * recipe.ranks;
}

bool is_rounded(const Recipe& recipe, const Sample& sample) {
  const Format& format = recipe.format;
  const double got = value_of(format, sample.got);
  const double expected = value_of(format, sample.expected);
  // The coarsest type that it might have passed through: float8, bfloat16, or for an integer float32.
  const int digits = !format.is_float ? 24 : format.bytes == 2 ? 4 : 8;
  if (format.bytes >= (format.is_float ? 2 : 4) &&
      std::abs(got - expected) <= weight_of(recipe, sample) * power_of_two(-digits))
    return true;
  if (sample.expected.match != Expectation::Match::bits) return false;
  if (format.is_float) return got == 0 && std::abs(expected) < decode_float(format, format.smallest_normal());
  const auto low = static_cast<u32>(sample.expected.bits);
  return format.bytes == 8 && (sample.got == low || sample.got == extend(format_of(Dtype::int32), low));
}

}  // namespace

void guess_at_saturation(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  const Recipe& recipe = scene.job.recipe;
  const bool clamped = std::ranges::all_of(samples, [&](const Sample& sample) {
    if (!is_limit(recipe.format, sample.got)) return false;
    return unwrapped(recipe, sample) / value_of(recipe.format, sample.got) > 1;
  });
  if (!clamped) return;
  const bool strong =
      is_strong(static_cast<double>(samples.size() * recipe.format.width()), 4) || recipe.overflows != 0;
  hypotheses.push_back({Diagnosis::saturated, strong, -1,
                        "results stop at " + show_value(recipe.format, samples.front().got)});
}

void guess_at_zeros(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  const Recipe& recipe = scene.job.recipe;
  if (!std::ranges::all_of(samples, [](const Sample& sample) { return sample.got == 0; }) ||
      std::ranges::all_of(samples, [&](const Sample& sample) { return is_rounded(recipe, sample); }))
    return;
  // Where most ranks hold 0, so does a sum that lacks the one that does not.
  const bool is_dense = recipe.rule != Rule::special || recipe.sentinels != 0;
  const bool fills_range =
      2 * scene.summary.regions[output].wrong > samples.back().index - samples.front().index;
  const auto bits = static_cast<double>(samples.size() * recipe.format.width());
  hypotheses.push_back({Diagnosis::zeros, is_dense && fills_range && is_strong(bits / 2, 1)});
}

void guess_at_overflow(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  const Recipe& recipe = scene.job.recipe;
  const Format& format = recipe.format;
  if (!format.is_float || recipe.rule == Rule::move) return;
  // Infinities of both signs add up to NaN.
  const auto left_range = [&](const Sample& sample) {
    return !std::isfinite(value_of(format, sample.got)) &&
           sample.expected.match != Expectation::Match::any_nan &&
           std::isfinite(value_of(format, sample.expected));
  };
  const auto is_infinite = [&](const Sample& sample) { return std::isinf(value_of(format, sample.got)); };
  if (!std::ranges::all_of(samples, left_range) || std::ranges::none_of(samples, is_infinite)) return;
  hypotheses.push_back({Diagnosis::overflowed,
                        is_strong(static_cast<double>(samples.size() * format.width()), 2), -1,
                        "the right result is finite in any order of the operations"});
}

void guess_at_damage(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  const Recipe& recipe = scene.job.recipe;
  const Tally& tally = scene.summary.regions[output];
  std::set<int> bits;
  for (const Sample& sample : samples) bits.insert(flipped_bit(recipe.format, sample));

  // Rounding touches many elements of a stretch. One that only ever clears the last bit is no flip.
  const bool dense = tally.wrong >= 4 && 16 * tally.wrong >= tally.last - tally.first();
  const bool last_bit_lost = bits == std::set{0} && samples.size() >= 8 &&
                             std::ranges::all_of(samples, [](const Sample& s) { return s.got % 2 == 0; });
  const auto is_close = [&](const Sample& s) { return is_rounded(recipe, s); };
  const bool rounded = bits.contains(-1) && std::ranges::any_of(samples, is_close) &&
                       std::ranges::all_of(samples, [&](const Sample& s) {
                         return is_close(s) || is_out_of_range(recipe, s);
                       });
  if (last_bit_lost || (dense && rounded)) {
    hypotheses.push_back({Diagnosis::precision, true});
  } else if (!bits.contains(-1)) {
    hypotheses.push_back(
        {Diagnosis::flipped, true, -1, bits.size() == 1 ? fmt::format("bit {}", *bits.begin()) : ""});
    // A flip in one term of a sum would carry half of the time, but for the top bit of an integer.
    hypotheses.back().local =
        recipe.rule == Rule::sum && samples.size() >= 16 &&
        (recipe.format.is_float || !bits.contains(static_cast<int>(recipe.format.width()) - 1));
  }
}

}  // namespace dtest::oracle
