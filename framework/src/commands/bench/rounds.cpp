#include "commands/bench/rounds.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include <fmt/format.h>

#include "core/timing.hpp"
#include "stats/quantile.hpp"

namespace dtest::bench {
namespace {

/// `all` holds the outcome of each launch that came to the case.
Outcome merged(const std::vector<const Outcome*>& all) {
  constexpr std::array worst_first{Status::failed, Status::known, Status::passed, Status::skipped};
  if (all.empty()) return {};
  Outcome outcome = *std::ranges::min(
      all, {}, [&](const Outcome* each) { return std::ranges::find(worst_first, each->status); });
  outcome.seconds = 0;
  for (const Outcome* each : all) outcome.seconds += each->seconds;
  if (!outcome.failures.empty() && all.size() > 1) {
    outcome.failures.back().message +=
        fmt::format("\nfailed in {} of {} launches",
                    std::ranges::count(all, outcome.status, &Outcome::status), all.size());
  }
  if (outcome.status != Status::passed || !outcome.timing) return outcome;

  Timing timing = *outcome.timing;
  timing.launches.clear();
  std::vector<double> fastest;
  std::vector<double> slowest;
  std::map<int, int> times_slowest;
  for (const Outcome* each : all) {
    if (each->status != Status::passed || !each->timing) continue;
    timing.launches.insert(timing.launches.end(), each->timing->launches.begin(),
                           each->timing->launches.end());
    fastest.push_back(each->timing->fastest_rank_us);
    slowest.push_back(each->timing->slowest_rank_us);
    ++times_slowest[each->timing->slowest_rank];
  }
  timing.fastest_rank_us = stats::median(fastest);
  timing.slowest_rank_us = stats::median(slowest);
  timing.slowest_rank =
      std::ranges::max_element(times_slowest, {}, [](const auto& entry) { return entry.second; })->first;
  outcome.timing = std::make_shared<Timing>(std::move(timing));
  return outcome;
}

}  // namespace

Run merge_rounds(const std::vector<Run>& rounds) {
  if (rounds.empty()) return {.state = Run::State::cut_short};
  Run whole{rounds.front().info, rounds.front().tests, rounds.front().cases, {}, {}, Run::State::complete};
  std::unordered_map<std::string_view, std::vector<const Outcome*>> outcomes;
  for (std::size_t index = 0; index < rounds.size(); ++index) {
    const Run& round = rounds[index];
    for (const CaseRecord& record : round.cases) {
      if (record.outcome.status != Status::not_run) outcomes[record.id].push_back(&record.outcome);
    }
    for (const Incident& incident : round.incidents)
      whole.incidents.push_back({fmt::format("{}/round={}", incident.stage, index + 1), incident.outcome});
    if (round.state != Run::State::complete)
      whole.state = round.state == Run::State::setup_failed ? round.state : Run::State::cut_short;
    whole.seconds += round.seconds;
  }
  for (CaseRecord& record : whole.cases) record.outcome = merged(outcomes[record.id]);
  whole.info.settings["launches"] =
      std::to_string(std::ranges::count(rounds, Run::State::complete, &Run::state));
  return whole;
}

}  // namespace dtest::bench
