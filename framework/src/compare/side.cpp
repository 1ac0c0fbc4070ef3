#include "compare/side.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/case_id.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "stats/quantile.hpp"

namespace dtest {
namespace {

constexpr double shortest_us = 1e-9;
constexpr double longest_us = 1e15;
constexpr std::size_t most_hosts_named = 8;

void add_fact(Side& side, std::string_view name, std::string_view value) {
  if (!value.empty()) side.facts[printable_line(name)].insert(printable_line(value));
}

void add_facts(Side& side, const RunInfo& info) {
  add_fact(side, source_fact, "dtest bench");
  add_fact(side, "dtest", info.dtest_version);
  add_fact(side, "library", trimmed(info.backend + " " + info.backend_version));
  add_fact(side, "platform", info.platform);
  for (const auto& [name, value] : info.versions) add_fact(side, name, value);
  for (const auto& [name, value] : info.settings) add_fact(side, name, value);
  for (const auto& [name, value] : info.variables) add_fact(side, name, value.empty() ? "(empty)" : value);
  for (const RankInfo& rank : info.ranks) {
    for (const auto& [name, value] : rank.variables) add_fact(side, name + " on other ranks", value);
  }
  side.add_ranks(info.ranks);
  if (!info.notice.empty()) side.notes.insert(printable_line(info.notice));
}

Failure first_failure(const Outcome& outcome) {
  Failure failure = outcome.failures.empty() ? Failure{Kind::exception, "failed", {}, {}, "it failed"}
                                             : outcome.failures.front();
  for (std::string* text : {&failure.site, &failure.message, &failure.rerun}) *text = printable(*text);
  failure.known.clear();
  return failure;
}

void add_problems(Side& side, const Run& run) {
  const std::size_t not_run = Tally{run}[Status::not_run];
  if (run.state == Run::State::setup_failed) {
    side.problems.push_back(side.label + " failed in its set-up");
  } else if (run.state == Run::State::cut_short || not_run > 0) {
    side.problems.push_back(fmt::format("{} was cut short, with {} of {} not run", side.label, not_run,
                                        counted(run.cases.size(), "case")));
  }
  for (const auto& [stage, outcome] : run.incidents) {
    // What an earlier comparison made of this run is no fault of the run.
    if (outcome.status != Status::failed || stage == "compare" || stage.starts_with("compare/")) continue;
    side.problems.push_back(printable_line(fmt::format("{} failed in {}: {}", side.label, stage,
                                                       split(first_failure(outcome).message, '\n')[0])));
  }
}

}  // namespace

Series& Side::series(const std::string& id) {
  const auto [place, is_new] = places.try_emplace(id, cases.size());
  if (is_new) cases.push_back({id});
  return cases[place->second];
}

const Series* Side::find(const std::string& id) const {
  const auto place = places.find(id);
  return place == places.end() ? nullptr : &cases[place->second];
}

std::size_t Side::launches() const {
  std::size_t most = 0;
  for (const Series& each : cases) most = std::max(most, each.launches.size());
  return most;
}

void Side::add_launch(Series& to, const std::vector<double>& samples) {
  if (samples.empty()) return;
  for (const double time : samples) {
    if (!(time >= 0 && time <= longest_us))
      throw UsageError(fmt::format("{}: {} has the impossible time of {} us", label, to.id, time));
  }
  const double median = stats::median(samples);
  if (median >= shortest_us) {
    to.launches.push_back(median);
  } else {
    notes.insert("Times of 0 are left out, as they give no ratio.");
  }
}

void Side::add_ranks(const std::vector<RankInfo>& ranks) {
  std::set<std::string> hosts;
  for (const RankInfo& rank : ranks) {
    if (rank.idle) continue;
    hosts.insert(rank.host);
    add_fact(*this, "device", rank.device);
  }
  if (hosts.empty()) return;
  add_fact(*this, "ranks", std::to_string(std::ranges::count(ranks, false, &RankInfo::idle)));
  add_fact(*this, "hosts",
           hosts.size() <= most_hosts_named
               ? fmt::format("{}", fmt::join(hosts, ","))
               : fmt::format("{} .. {} ({} hosts)", *hosts.begin(), *hosts.rbegin(), hosts.size()));
  if (info.ranks.empty()) info.ranks = ranks;
}

void Side::add(const Side& other) {
  if (cases.empty() && !other.cases.empty()) info = other.info;
  for (const Series& from : other.cases) {
    Series& to = series(from.id);
    to.bytes = std::max(to.bytes, from.bytes);
    to.launches.insert(to.launches.end(), from.launches.begin(), from.launches.end());
    if (!to.failure) to.failure = from.failure;
  }
  for (const auto& [name, values] : other.facts) facts[name].insert(values.begin(), values.end());
  problems.insert(problems.end(), other.problems.begin(), other.problems.end());
  notes.insert(other.notes.begin(), other.notes.end());
}

Side side_of(const Run& run, std::string_view label) {
  Side side{printable_line(label)};
  if (run.info.command != "bench" && run.state != Run::State::setup_failed) {
    throw UsageError(
        fmt::format("{} holds the results of 'dtest {}', and only those of 'dtest bench' compare", side.label,
                    printable_line(run.info.command)));
  }
  side.info = run.info;
  add_facts(side, run.info);
  add_problems(side, run);

  // The cycles of one launch share its luck, so they are samples of that launch.
  std::map<std::string, std::vector<std::vector<double>>> pooled;
  for (const CaseRecord& record : run.cases) {
    const Outcome& outcome = record.outcome;
    const Timing* timing = outcome.timing.get();
    const bool failed = outcome.status == Status::failed || outcome.status == Status::known ||
                        (timing != nullptr && timing->wrong > 0);
    if (!failed && (outcome.status != Status::passed || timing == nullptr)) continue;
    Series& series = side.series(printable_line(without_axes(record.id, {"cycle"})));
    if (failed && !series.failure) series.failure = first_failure(outcome);
    if (timing == nullptr) continue;
    series.bytes = timing->bytes;
    if (!timing->checked) side.notes.insert("Its results were not checked.");
    auto& launches = pooled[series.id];
    launches.resize(std::max(launches.size(), timing->launches.size()));
    for (std::size_t i = 0; i < timing->launches.size(); ++i)
      launches[i].insert(launches[i].end(), timing->launches[i].begin(), timing->launches[i].end());
  }
  for (Series& series : side.cases) {
    for (const std::vector<double>& samples : pooled[series.id]) side.add_launch(series, samples);
  }
  return side;
}

}  // namespace dtest
