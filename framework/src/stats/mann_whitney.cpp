#include "stats/mann_whitney.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>

// U counts the pairs in which one sample has the greater value, and a tie counts half. U and the ranks are
// doubled throughout, which makes them whole numbers.
namespace dtest::stats {
namespace {

constexpr double interval_tail = 0.025;
constexpr double interval_z = 1.959964;

std::size_t doubled_rank(const std::vector<double>& sorted, double value) {
  const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
  return static_cast<std::size_t>((first - sorted.begin()) + (last - sorted.begin())) + 1;
}

/// The chance of each 2U of a sample that takes any `size` of the `ranks`.
std::vector<double> distribution(const std::vector<std::size_t>& ranks, std::size_t size) {
  const std::size_t least = size * (size + 1);
  const std::size_t most = least + 2 * size * (ranks.size() - size);
  std::vector<std::vector<double>> ways(size + 1, std::vector<double>(most + 1));
  ways[0][0] = 1;
  for (const std::size_t rank : ranks) {
    for (std::size_t taken = size; taken > 0; --taken) {
      for (std::size_t sum = rank; sum <= most; ++sum) ways[taken][sum] += ways[taken - 1][sum - rank];
    }
  }
  std::vector<double> chances(ways[size].begin() + static_cast<std::ptrdiff_t>(least), ways[size].end());
  const double all = std::accumulate(chances.begin(), chances.end(), 0.0);
  for (double& chance : chances) chance /= all;
  return chances;
}

Tails exact_tails(const std::vector<double>& chances, std::size_t doubled_u) {
  const auto seen = chances.begin() + static_cast<std::ptrdiff_t>(doubled_u);
  return {std::min(1.0, std::accumulate(seen, chances.end(), 0.0)),
          std::min(1.0, std::accumulate(chances.begin(), seen + 1, 0.0))};
}

/// With the corrections for ties and for continuity.
Tails normal_tails(const std::vector<std::size_t>& ranks, std::size_t pairs, std::size_t doubled_u) {
  const auto all = static_cast<double>(ranks.size());
  double squares = 0;
  for (const std::size_t rank : ranks) squares += std::pow(static_cast<double>(rank) - (all + 1), 2);
  if (squares == 0) return {};
  const double deviation = std::sqrt(static_cast<double>(pairs) * squares / (all * (all - 1)));
  const double excess = static_cast<double>(doubled_u) - static_cast<double>(pairs);
  const auto beyond = [&](double by) { return std::erfc((by - 1) / deviation / std::numbers::sqrt2) / 2; };
  return {beyond(excess), beyond(-excess)};
}

/// The ratios of all pairs of a value of `second` and one of `first`, in ascending order.
class PairRatios {
 public:
  PairRatios(std::vector<double> first, std::vector<double> second)
      : first_(std::move(first)), second_(std::move(second)) {
    if (first_.size() * second_.size() > MannWhitney::most_exact_pairs) {
      std::ranges::sort(first_);
      std::ranges::sort(second_);
      return;
    }
    for (const double below : first_) {
      for (const double above : second_) all_.push_back(above / below);
    }
    std::ranges::sort(all_);
  }

  /// Many pairs are never listed. It bisects on the bits of the ratio, which order as positive doubles do.
  double operator[](std::size_t index) const {
    if (!all_.empty()) return all_.at(index);
    auto low = std::bit_cast<std::uint64_t>(second_.front() / first_.back());
    auto high = std::bit_cast<std::uint64_t>(second_.back() / first_.front());
    while (low < high) {
      const std::uint64_t middle = std::midpoint(low, high);
      if (count_up_to(std::bit_cast<double>(middle)) > index) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return std::bit_cast<double>(low);
  }

 private:
  [[nodiscard]] std::size_t count_up_to(double ratio) const {
    std::size_t count = 0;
    std::size_t within = 0;
    for (const double below : first_) {
      while (within < second_.size() && second_[within] / below <= ratio) ++within;
      count += within;
    }
    return count;
  }

  std::vector<double> first_;
  std::vector<double> second_;
  std::vector<double> all_;
};

}  // namespace

const std::vector<double>& MannWhitney::untied(std::size_t first, std::size_t second) {
  std::vector<double>& chances = untied_[{first, second}];
  if (chances.empty()) {
    std::vector<std::size_t> ranks(first + second);
    for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = 2 * (i + 1);
    chances = distribution(ranks, std::min(first, second));
  }
  return chances;
}

Tails MannWhitney::test(const std::vector<double>& first, const std::vector<double>& second) {
  if (second.size() > first.size()) {  // The work grows with the size of the second.
    const Tails turned = test(second, first);
    return {turned.less, turned.greater};
  }
  std::vector<double> all = first;
  all.insert(all.end(), second.begin(), second.end());
  std::ranges::sort(all);
  std::vector<std::size_t> ranks;
  ranks.reserve(all.size());
  for (const double value : all) ranks.push_back(doubled_rank(all, value));
  std::size_t doubled_u = 0;
  for (const double value : second) doubled_u += doubled_rank(all, value);
  doubled_u -= second.size() * (second.size() + 1);

  const std::size_t pairs = first.size() * second.size();
  if (pairs > most_exact_pairs) return normal_tails(ranks, pairs, doubled_u);
  if (std::ranges::adjacent_find(all) == all.end())
    return exact_tails(untied(first.size(), second.size()), doubled_u);
  return exact_tails(distribution(ranks, second.size()), doubled_u);
}

Ratio MannWhitney::ratio(const std::vector<double>& first, const std::vector<double>& second) {
  const PairRatios ratios{first, second};
  const std::size_t pairs = first.size() * second.size();
  Ratio found{std::sqrt(ratios[pairs / 2] * ratios[(pairs - 1) / 2])};

  // The interval holds the factors that the test would not reject.
  std::size_t rejected = 0;  // values of U, at each end
  if (pairs <= most_exact_pairs) {
    const std::vector<double>& chances = untied(first.size(), second.size());
    double tail = chances[0];
    while (tail <= interval_tail) tail += chances[2 * ++rejected];
  } else {
    const double deviation = std::sqrt(static_cast<double>(pairs * (first.size() + second.size() + 1)) / 12);
    rejected =
        static_cast<std::size_t>(std::max(0.0, static_cast<double>(pairs + 1) / 2 - interval_z * deviation));
  }
  if (rejected > 0) found.interval = Interval{ratios[rejected - 1], ratios[pairs - rejected]};
  return found;
}

double MannWhitney::least_p(std::size_t first, std::size_t second) {
  std::vector<double> low(first);
  std::vector<double> high(second);
  std::iota(low.begin(), low.end(), 0.0);
  std::iota(high.begin(), high.end(), static_cast<double>(first));
  return test(low, high).greater;
}

std::size_t MannWhitney::size_to_reach(double level) {
  std::size_t size = 1;
  while (least_p(size, size) > level) ++size;
  return size;
}

}  // namespace dtest::stats
