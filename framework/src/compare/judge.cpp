// The verdict on each pair of cases: by a test over the launches, and by the cases next to it.
#include <cmath>
#include <span>

#include "compare/match.hpp"
#include "stats/holm.hpp"
#include "stats/mann_whitney.hpp"
#include "stats/stretches.hpp"

namespace dtest {
namespace {

// The two scores are set so that the launches recorded in tests/data give under 1% of false alarms. Stray
// delays hit one or two cases far more often than many, so a short stretch needs the higher score.
constexpr std::size_t least_broad_stretch = 4;
constexpr double broad_score = 15;
constexpr double short_score = 50;
/// A broad stretch does not pass with this part of the threshold.
constexpr double broad_share = 0.6;
/// Nor does a stretch of so many cases, each slower by --min-effect.
constexpr std::size_t least_long_stretch = 16;

/// With room for rounding, so that 10% more than 1 is 10%.
bool reaches(double ratio, double effect) { return ratio > 1 && ratio >= (1 + effect) * (1 - 1e-12); }

Change change_beyond(double ratio, double effect) {
  return reaches(ratio, effect) ? Change::slower : reaches(1 / ratio, effect) ? Change::faster : Change::same;
}

/// Slower and faster are two families of one-sided tests, as only the first can fail a comparison.
void judge_by_launches(Comparison& comparison, const std::vector<TimedPair>& pairs) {
  const CompareOptions& options = comparison.options;
  const auto family = static_cast<double>(pairs.size());
  stats::MannWhitney statistics;
  std::vector<ComparedCase*> tested;
  std::vector<double> p_slower;
  std::vector<double> p_faster;
  double logarithms = 0;
  for (const auto& [place, before, series] : pairs) {
    ComparedCase& compared = comparison.cases[place];
    const std::vector<double>& now = series->launches;
    const stats::Ratio ratio = statistics.ratio(before, now);
    compared.ratio = ratio.estimate;
    compared.interval = ratio.interval;
    logarithms += std::log(ratio.estimate);
    // The test has to be able to convict this case when it is the only slow one.
    if (statistics.least_p(before.size(), now.size()) * family > options.alpha) {
      const Change change = change_beyond(compared.ratio, options.threshold());
      compared.change = change == Change::slower && !options.given_threshold ? Change::inconclusive : change;
      ++comparison.untested;
      continue;
    }
    const stats::Tails tails = statistics.test(before, now);
    tested.push_back(&compared);
    p_slower.push_back(tails.greater);
    p_faster.push_back(tails.less);
  }
  p_slower = stats::holm(p_slower);
  p_faster = stats::holm(p_faster);
  for (std::size_t i = 0; i < tested.size(); ++i) {
    ComparedCase& compared = *tested[i];
    compared.p = compared.ratio >= 1 ? p_slower[i] : p_faster[i];
    if (compared.p <= options.alpha) compared.change = change_beyond(compared.ratio, options.min_effect);
  }
  comparison.tested = tested.size();
  comparison.rounds_needed = statistics.size_to_reach(options.alpha / family);
  comparison.geomean = std::exp(logarithms / family);
}

struct Neighbour {
  ComparedCase* compared = nullptr;
  std::string sweep;
  /// The test had enough launches, or else every new one is slower than every old one. An overlap among a
  /// few launches shows that noise reaches that far.
  bool can_convict = false;
};

/// `row` holds the cases of one host, in an order that puts similar cases next to each other.
void judge_stretches(const std::vector<Neighbour>& row, const CompareOptions& options) {
  std::vector<double> ratios;
  std::vector<bool> marked;
  for (const Neighbour& each : row) {
    ratios.push_back(each.compared->ratio);
    marked.push_back(reaches(each.compared->ratio, options.min_effect));
  }
  for (const stats::Stretch& stretch : stats::stretches(ratios, marked)) {
    const bool broad =
        stretch.size() >= least_broad_stretch || (stretch.size() == row.size() && row.size() > 1);
    const auto cases = std::span{row}.subspan(stretch.first, stretch.size());
    const auto convicting =
        static_cast<std::size_t>(std::ranges::count(cases, true, &Neighbour::can_convict));
    const bool stands_out =
        stretch.score >= (broad ? broad_score : short_score) && 4 * convicting >= 3 * cases.size();
    const bool suspect =
        broad && !options.given_threshold &&
        (stretch.size() >= least_long_stretch || reaches(stretch.ratio, broad_share * options.threshold()));
    for (const Neighbour& each : cases) {
      ComparedCase& compared = *each.compared;
      if (stands_out && (broad || compared.change == Change::inconclusive)) {
        compared.change = Change::slower;
      } else if (suspect && !compared.p && compared.change == Change::same) {
        compared.change = Change::inconclusive;
      }
    }
  }
}

void judge_by_neighbours(Comparison& comparison, const std::vector<TimedPair>& pairs) {
  std::map<std::string, std::vector<Neighbour>> by_hosts;
  for (const auto& [place, before, now] : pairs) {
    ComparedCase& compared = comparison.cases[place];
    by_hosts[now->hosts].push_back(
        {&compared, sweep_in_id(now->id),
         compared.p || std::ranges::min(now->launches) > std::ranges::max(before)});
  }
  // A slowdown may belong to some sizes of all sweeps, or to one sweep, such as the in-place all-reduce.
  for (auto& [hosts, row] : by_hosts) {
    std::ranges::stable_sort(row, {}, [](const Neighbour& each) { return each.compared->bytes; });
    judge_stretches(row, comparison.options);
    std::ranges::stable_sort(row, {}, &Neighbour::sweep);
    judge_stretches(row, comparison.options);
  }
}

}  // namespace

void judge_cases(Comparison& comparison, const std::vector<TimedPair>& pairs) {
  if (pairs.empty()) return;
  judge_by_launches(comparison, pairs);
  judge_by_neighbours(comparison, pairs);
  for (ComparedCase& compared : comparison.cases)
    compared.unsettled =
        compared.change == Change::same && reaches(compared.ratio, comparison.options.min_effect);
}

}  // namespace dtest
