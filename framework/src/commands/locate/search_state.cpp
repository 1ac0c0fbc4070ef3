#include "commands/locate/search_state.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands/locate/formats.hpp"
#include "util/text.hpp"

namespace dtest::locate {
namespace {

constexpr const char* readings_section = "locate_readings";

Symptom symptom_of(const Failure& failure) {
  return failure.kind == Kind::hang ? Symptom::hang : Symptom::crash;
}

}  // namespace

SearchState::SearchState(RunLog& log, Strategy strategy, std::size_t timed_bytes)
    : log_(log), timed_bytes_(timed_bytes), search_(cluster_of(log.run().info.ranks), strategy) {
  const Run& run = log_.run();
  if (const auto saved = run.sections.find(readings_section); saved != run.sections.end())
    replay_readings(saved->second, search_);
  for (const std::vector<Reading>& round : search_.rounds()) saved_readings_ = readings_ += round.size();
  // A rank 0 that was killed or frozen could not see to this itself.
  for (const CaseRecord& earlier : run.cases) convict(earlier.outcome.failures);
  concluded_ = std::ranges::count(run.incidents, findings_stage, &Incident::stage) > 0;
  save_verdict(false);
}

void SearchState::set_processors(const std::vector<std::vector<int>>& of_ranks) {
  const std::scoped_lock lock{mutex_};
  std::vector<int> cores;
  for (const std::vector<int>& host : search_.links().hosts()) {
    std::set<int> processors;
    for (const int rank : host) {
      const std::vector<int>& own = of_ranks.at(static_cast<std::size_t>(rank));
      processors.insert(own.begin(), own.end());
    }
    cores.push_back(static_cast<int>(processors.size()));
  }
  search_.set_cores(std::move(cores));
}

void SearchState::set_large_size(std::size_t wanted, std::size_t used) {
  if (used == wanted) return;
  const std::scoped_lock lock{mutex_};
  constexpr double mebibyte = 1 << 20;
  shortfall_ = fmt::format("memory cut the large collectives from {:.4g} MiB to {:.4g} MiB",
                           static_cast<double>(wanted) / mebibyte, static_cast<double>(used) / mebibyte);
}

bool SearchState::begin_start() {
  const std::scoped_lock lock{mutex_};
  return is_starting_ = search_.can_start();
}

std::pair<std::size_t, Round> SearchState::begin_round() {
  const std::scoped_lock lock{mutex_};
  is_starting_ = false;
  return {search_.rounds().size(), round_ = search_.next()};
}

void SearchState::end_round(const std::vector<std::string>& reports) {
  const std::scoped_lock lock{mutex_};
  std::map<int, std::vector<Report>> by_rank;
  for (std::size_t rank = 0; rank < reports.size(); ++rank)
    by_rank[static_cast<int>(rank)] = decode_reports(search_.rounds().size(), reports[rank]);
  record(readings_of(std::exchange(round_, {}), by_rank));
  // Each save holds all readings, so saving every round would make the journal grow with their square.
  if (readings_ >= 2 * saved_readings_) save_readings();
}

void SearchState::record(std::vector<Reading> readings) {
  readings_ += readings.size();
  if (!readings.empty()) search_.record(std::move(readings));
}

void SearchState::convict(const std::vector<Failure>& failures) {
  std::set<int> convicted;
  for (const Fault& fault : search_.faults()) {
    if (fault.convicts() && is_fatal(fault.symptom)) convicted.insert(fault.ranks.begin(), fault.ranks.end());
  }
  std::vector<Reading> readings;
  for (const Failure& failure : failures) {
    for (const int rank : failure.culprits) {
      if (rank >= 0 && rank < search_.links().cluster().size() && convicted.insert(rank).second)
        readings.push_back({{Probe::Type::presence, {rank}}, symptom_of(failure)});
    }
  }
  record(std::move(readings));
}

void SearchState::conclude() {
  const std::scoped_lock lock{mutex_};
  if (!concluded_) save_verdict(true);
}

void SearchState::cut_short(PostMortem& conclusion) {
  // The main thread may have died holding it.
  const std::unique_lock lock{mutex_, std::chrono::seconds(1)};
  if (!lock || concluded_) return;
  if (!round_.empty()) record_stop(conclusion);
  // A library that refuses to start says why, which is a fault of the set-up as in any run.
  const Failure& cause = conclusion.failures.front();
  if (is_starting_ && cause.kind == Kind::exception) {
    conclusion.setup_failed = true;
    return;
  }
  if (is_starting_ && !conclusion.interrupted) {
    std::vector<int> all(static_cast<std::size_t>(search_.links().cluster().size()));
    std::iota(all.begin(), all.end(), 0);
    record({{{Probe::Type::start, all}, symptom_of(cause)}});
  }
  convict(conclusion.failures);
  const Run& run = log_.run();
  save_verdict(!conclusion.interrupted && conclusion.stage.serial != Stage::start_up &&
               run.next_case() + 1 >= run.cases.size());
}

void SearchState::record_stop(PostMortem& conclusion) {
  const std::size_t number = search_.rounds().size();
  std::map<int, std::vector<Report>> by_rank;
  for (const RankState& state : conclusion.states)
    by_rank[state.rank] =
        state.notes.empty() ? std::vector<Report>{} : decode_reports(number, state.notes.back());
  Failure& cause = conclusion.failures.front();
  std::optional<Stop> stop;
  if (!conclusion.interrupted) stop = {symptom_of(cause), cause.seen_by};
  std::vector<Reading> readings = readings_of(std::exchange(round_, {}), by_rank, stop);

  std::set<int> suspects;
  for (const Reading& reading : readings) {
    if (reading.stop) suspects.insert(reading.probe.ranks.begin(), reading.probe.ranks.end());
  }
  record(std::move(readings));
  if (suspects.empty()) return;
  for (Failure& failure : conclusion.failures) failure.culprits = failure.suspects = {};
  cause.site = stopped_round_site;
  cause.message = fmt::format("a {} kept {} from finishing round {}\n{}", name(stop->symptom),
                              name_ranks({suspects.begin(), suspects.end()}), number + 1, cause.message);
}

void SearchState::save_readings() {
  if (std::exchange(saved_readings_, readings_) < readings_)
    log_.set_section(readings_section, encode_readings(search_));
}

void SearchState::save_verdict(bool is_final) {
  const RunInfo& info = log_.run().info;
  verdict_ = verdict_of(search_, info.ranks, timed_bytes_);
  if (!shortfall_.empty()) {
    verdict_.evidence.push_back(shortfall_);
    if (failures_of(verdict_).empty()) verdict_.summary += "; " + shortfall_;
  }
  save_readings();
  log_.set_section("locate", encode_verdict(verdict_, search_.links(), timed_bytes_));
  log_.set_section("culprits", fmt::format("[{}]", fmt::join(verdict_.culprits, ",")));
  if (!is_final) return;
  concluded_ = true;
  Outcome outcome{.status = Status::failed, .failures = failures_of(verdict_)};
  for (Failure& failure : outcome.failures) failure.rerun = rerun_line(info, "");
  if (!outcome.failures.empty()) log_.add_incident({std::string{findings_stage}, std::move(outcome)});
}

}  // namespace dtest::locate
