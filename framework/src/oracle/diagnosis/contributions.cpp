// Reductions in which one rank's contribution had the wrong weight, or an average was not divided.
#include <algorithm>
#include <cmath>
#include <limits>

#include "oracle/diagnosis/diagnosis.hpp"
#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

constexpr double no_fit = -std::numeric_limits<double>::infinity();

/// Weak hypotheses only rule out others, for which a few are enough.
constexpr std::size_t most_guesses = 16;

/// The terms of one element's reduction: floats as doubles, integers as 64 bits that wrap.
template <class T>
class Terms {
 public:
  Terms(const Recipe& recipe, const Sample& sample) : recipe_(recipe), sample_(sample) {
    for (u32 rank = 0; rank < recipe.ranks; ++rank) {
      own_.push_back(term(recipe, rank));
      if constexpr (is_float) weight_ += std::abs(own_.back());
    }
    before_.resize(own_.size() + 1, identity());
    after_ = before_;
    for (std::size_t i = 0, j = own_.size(); j > 0; ++i, --j) {
      before_[i + 1] = join(before_[i], own_[i]);
      after_[j - 1] = join(after_[j], own_[j - 1]);
    }
  }

  // Each gives the bits of information that it predicts, or no_fit.
  [[nodiscard]] double missing(u32 rank) const { return fit(others(rank), 0); }
  [[nodiscard]] double doubled(u32 rank) const { return fit(join(after_[0], own_[rank]), own_[rank]); }
  [[nodiscard]] double undivided() const { return fit(after_[0], 0, false); }
  [[nodiscard]] double undivided(u32 rank) const {
    const T heavy = own_[rank] * static_cast<T>(recipe_.ranks);
    return fit(others(rank) + heavy, heavy);
  }
  [[nodiscard]] double taken_from(const Recipe& other, u32 rank) const {
    const T old = term(other, rank);
    return fit(join(others(rank), old), old);
  }

 private:
  static constexpr bool is_float = std::is_same_v<T, double>;

  [[nodiscard]] T term(const Recipe& source, u32 rank) const {
    const u64 bits = input_at(source, rank, sample_.origin.index);
    const double scalar = scalar_of(recipe_, rank);
    if constexpr (is_float) {
      return decode_float(recipe_.format, bits) * scalar;
    } else {
      return extend(recipe_.format, bits) * static_cast<u64>(static_cast<std::int64_t>(scalar));
    }
  }

  [[nodiscard]] T identity() const {
    if (recipe_.op != Op::min && recipe_.op != Op::max) return recipe_.op == Op::prod ? 1 : 0;
    if constexpr (is_float) {
      return std::numeric_limits<double>::quiet_NaN();
    } else {
      const u64 largest = recipe_.format.largest;
      return recipe_.op == Op::min ? largest : recipe_.format.is_signed ? ~largest : 0;
    }
  }

  [[nodiscard]] T join(T a, T b) const {
    if (recipe_.op != Op::min && recipe_.op != Op::max) return recipe_.op == Op::prod ? a * b : a + b;
    if constexpr (is_float) {
      return recipe_.op == Op::min ? std::fmin(a, b) : std::fmax(a, b);
    } else {
      const u64 flip = u64{recipe_.signs} << 63;
      return ((a ^ flip) < (b ^ flip)) == (recipe_.op == Op::min) ? a : b;
    }
  }

  [[nodiscard]] T others(u32 rank) const { return join(before_[rank], after_[rank + 1]); }

  /// A change of sign or by a power of two has many other causes, so only the digits of a change count.
  [[nodiscard]] double digits_of_change() const {
    if (sample_.expected.match != Expectation::Match::bits || recipe_.rule == Rule::special) return 0.5;
    const u64 change =
        std::max(sample_.got, sample_.expected.bits) - std::min(sample_.got, sample_.expected.bits);
    return static_cast<double>(std::bit_width(change >> std::countr_zero(change)));
  }

  /// `added` is a term that the pattern did not plan for, with which a sum may round.
  [[nodiscard]] double fit(T total, T added, bool divide = true) const {
    const Format& format = recipe_.format;
    const bool divides = recipe_.op == Op::avg && divide;
    if constexpr (!is_float) {
      total &= format.mask();
      return (divides ? divided(recipe_, extend(format, total)) : total) == sample_.got ? digits_of_change()
                                                                                        : no_fit;
    } else {
      const double n = recipe_.ranks;
      const double predicted = divides ? total / n : total;
      const double got = decode_float(format, sample_.got);
      if (std::isnan(predicted) || std::isnan(got))
        return std::isnan(predicted) == std::isnan(got) ? 0 : no_fit;

      const bool compares = recipe_.op == Op::min || recipe_.op == Op::max;
      const double size =
          recipe_.op == Op::prod ? std::abs(total) : (weight_ + std::abs(added)) / (divides ? n : 1);
      const double rounding =
          added == 0 || compares ? 0 : size * n * power_of_two(-static_cast<int>(format.digits()));
      const double bound = sample_.expected.radius * (divide ? (recipe_.op == Op::prod ? 2 : 1) : n);
      const double radius = bound + rounding;
      if (bound == 0 && got == predicted) return digits_of_change();
      // A result beyond the type's range says little more than that.
      const double largest = decode_float(format, format.largest);
      const double smallest = decode_float(format, format.smallest_normal());
      if (std::abs(got) >= largest || !std::isfinite(radius)) return size * n >= largest ? 0 : no_fit;
      if (std::abs(predicted) < smallest && std::abs(got) <= smallest) return 0;
      if (!(std::abs(got - predicted) <= radius)) return no_fit;
      const double change = std::abs(got - value_of(format, sample_.expected));
      return std::clamp(std::log2(change / radius), 0.0, static_cast<double>(format.digits()));
    }
  }

  const Recipe& recipe_;
  const Sample& sample_;
  std::vector<T> own_, before_, after_;
  double weight_ = 0;
};

template <class T>
void guess(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  const Recipe& recipe = scene.job.recipe;
  std::vector<Terms<T>> all;
  all.reserve(samples.size());
  for (const Sample& sample : samples) all.emplace_back(recipe, sample);

  const auto consider = [&](Diagnosis cause, int suspect, auto fit) {
    double bits = 0;
    for (auto terms = all.begin(); terms != all.end() && bits >= 0; ++terms) bits += fit(*terms);
    const bool strong = is_strong(bits, suspect < 0 ? 1 : recipe.ranks);
    if (bits >= 0 && hypotheses.size() < (strong ? 2 : 1) * most_guesses)
      hypotheses.push_back({cause, strong, suspect});
  };
  const auto each_rank = [&](Diagnosis cause, auto fit) {
    for (u32 rank = 0; rank < recipe.ranks; ++rank)
      consider(cause, scene.world_rank(rank), [&](const Terms<T>& terms) { return fit(terms, rank); });
  };

  if (recipe.op == Op::avg)
    consider(Diagnosis::unscaled, -1, [](const auto& terms) { return terms.undivided(); });
  each_rank(Diagnosis::missing, [](const auto& terms, u32 rank) { return terms.missing(rank); });
  each_rank(Diagnosis::doubled, [](const auto& terms, u32 rank) { return terms.doubled(rank); });
  if (recipe.op == Op::avg && recipe.ranks > 2)
    each_rank(Diagnosis::unscaled, [](const auto& terms, u32 rank) { return terms.undivided(rank); });
  for (const auto& [job, earlier] : scene.neighbours) {
    const Recipe& other = job.recipe;
    if (!earlier || other.ranks != recipe.ranks || other.format.bytes != recipe.format.bytes) continue;
    each_rank(Diagnosis::stale, [&](const auto& terms, u32 rank) { return terms.taken_from(other, rank); });
  }
}

}  // namespace

void guess_at_contributions(const Scene& scene, const Samples& samples, std::vector<Hypothesis>& hypotheses) {
  if (scene.job.recipe.ranks == 1) return;
  scene.job.recipe.format.is_float ? guess<double>(scene, samples, hypotheses)
                                   : guess<u64>(scene, samples, hypotheses);
}

}  // namespace dtest::oracle
