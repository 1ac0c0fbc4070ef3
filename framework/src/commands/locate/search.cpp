#include "commands/locate/search.hpp"

#include <algorithm>
#include <iterator>

#include "commands/locate/link_analysis.hpp"

namespace dtest::locate {
namespace {

using Type = Probe::Type;

/// A fault that strikes 5% of messages passes one check in 700, and three in 300 million.
constexpr int checks_of_a_suspect = 3;
constexpr int turns_of_a_retiming = 4;

int next_step(const Round& round) { return round.empty() ? 0 : round.back().step + 1; }

/// The circle method: n - 1 runs of disjoint pairs, or n if that is odd.
std::vector<Pair> tournament(int ranks) {
  std::vector<Pair> pairs;
  const int circle = ranks % 2 == 0 ? ranks - 1 : ranks;
  for (int turn = 0; turn < circle; ++turn) {
    if (circle < ranks) pairs.emplace_back(turn, circle);
    for (int distance = 1; 2 * distance < circle; ++distance)
      pairs.push_back(pair_of((turn + distance) % circle, (turn + circle - distance) % circle));
  }
  return pairs;
}

/// Adds as few steps as keep each host within its `room`, in ranks. One pair always fits.
void add_timings(Round& round, Type type, std::vector<Pair> pairs, const Cluster& cluster,
                 const std::vector<int>& room) {
  while (!pairs.empty()) {
    const int step = next_step(round);
    std::vector<int> used(room.size());
    std::erase_if(pairs, [&](const Pair& pair) {
      const std::size_t a = at(cluster.host(pair.first));
      const std::size_t b = at(cluster.host(pair.second));
      const auto fits = [&](std::size_t host) {
        return used[host] == 0 || used[host] + (a == b ? 2 : 1) <= room[host];
      };
      if (!fits(a) || !fits(b)) return false;
      ++used[a];
      ++used[b];
      round.push_back({type, {pair.first, pair.second}, step});
      return true;
    });
  }
}

/// Takes each pair whose ranks are still free.
std::vector<Pair> disjoint(const std::vector<Pair>& pairs, std::vector<bool> busy) {
  std::vector<Pair> taken;
  for (const auto& [a, b] : pairs) {
    if (busy[at(a)] || busy[at(b)]) continue;
    busy[at(a)] = busy[at(b)] = true;
    taken.emplace_back(a, b);
  }
  return taken;
}

/// When all ranks of a host are convicted of one symptom, the host is.
std::vector<Fault> with_hosts(std::vector<Fault> faults, const Links& links) {
  std::map<std::pair<int, Symptom>, std::vector<Fault>> by_host;
  std::erase_if(faults, [&](const Fault& fault) {
    if (fault.part == Fault::Part::rank)
      by_host[{links.cluster().host(fault.ranks.front()), fault.symptom}].push_back(fault);
    return fault.part == Fault::Part::rank;
  });
  for (const auto& [key, convictions] : by_host) {
    const std::vector<int>& ranks = links.hosts()[at(key.first)];
    if (ranks.size() > 1 && convictions.size() == ranks.size()) {
      faults.push_back(
          {Fault::Part::host, key.second, ranks, convictions.front().basis, convictions.front().at_start});
    } else {
      faults.insert(faults.end(), convictions.begin(), convictions.end());
    }
  }
  std::ranges::stable_sort(
      faults, {}, [](const Fault& fault) { return std::pair{!fault.is_conclusive(), fault.ranks.front()}; });
  return faults;
}

}  // namespace

std::vector<Reading> readings_of(const Round& round, const std::map<int, std::vector<Report>>& reports,
                                 const std::optional<Stop>& stop) {
  std::vector<Reading> readings;
  for (std::size_t index = 0; index < round.size(); ++index) {
    Reading reading{round[index]};
    const std::vector<int>& ranks = reading.probe.ranks;
    std::size_t finished = 0;
    bool inside = false;
    bool held_up = false;
    for (const int rank : ranks) {
      const auto own = reports.find(rank);
      if (own == reports.end()) continue;
      const auto report = std::ranges::find(own->second, index, &Report::probe);
      held_up |= report == own->second.end();
      if (report == own->second.end()) continue;
      inside |= !report->finished;
      finished += report->finished ? 1U : 0U;
      reading.messages = report->messages;
      reading.wrong.at(reading.probe.is_of_group() || rank == ranks.front() ? 0 : 1) += report->wrong;
      reading.microseconds = std::max(reading.microseconds, report->microseconds);
    }
    if (finished == ranks.size()) {
      readings.push_back(std::move(reading));
    } else if (stop && inside && !held_up &&
               (stop->symptom == Symptom::hang ||
                std::ranges::find_first_of(ranks, stop->struck) != ranks.end())) {
      readings.push_back({round[index], stop->symptom});
    }
  }
  return readings;
}

Search::Search(Cluster cluster, Strategy strategy)
    : strategy_(strategy),
      links_(std::move(cluster), strategy.slow_factor),
      cores_(links_.hosts().size(), links_.cluster().size()) {
  if (strategy_.all_pairs) all_pairs_ = tournament(links_.cluster().size());
}

void Search::record(std::vector<Reading> readings) {
  links_.record(readings);
  for (const Reading& reading : readings) {
    const Probe& probe = reading.probe;
    if (probe.type == Type::group && !groups_[probe.ranks]) groups_[probe.ranks] = reading.symptom();
    if (probe.type == Type::start) starts_[probe.ranks] = reading.stop;
    if (probe.type == Type::presence && std::ranges::count(absent_, probe.ranks, &Fault::ranks) == 0)
      absent_.push_back({Fault::Part::rank, reading.stop.value(), probe.ranks, Fault::Basis::watchdog});
  }
  rounds_.push_back(std::move(readings));
}

GroupSearch Search::search_starts() const {
  std::vector<int> rest;
  for (int rank = 0; rank < links_.cluster().size(); ++rank) {
    if (std::ranges::count(absent_, std::vector{rank}, &Fault::ranks) == 0) rest.push_back(rank);
  }
  GroupSearch search = search_groups(rest, starts_);
  for (Fault& fault : search.faults) fault.at_start = true;
  search.faults.insert(search.faults.end(), absent_.begin(), absent_.end());
  return search;
}

Round Search::next() const {
  if (!can_start()) {
    const std::vector<int> group = search_starts().next;
    return group.empty() ? Round{} : Round{{Type::start, group}};
  }
  const LinkAnalysis analysis{links_, absent_};
  // Each hang costs a restart, so a rank that may cause one waits for its trial, and one that does stays out.
  std::vector<bool> fatal(at(links_.cluster().size()));
  for (const Fault& fault : analysis.faults()) {
    if (!fault.convicts() && fault.basis != Fault::Basis::inseparable) continue;
    for (const int rank : fault.ranks) fatal[at(rank)] = fatal[at(rank)] || is_fatal(fault.symptom);
  }
  std::vector<Pair> half_done;
  for (const auto& [ends, link] : links_.all()) {
    if (link.checks > 0 && link.timings == 0 && analysis.is_open(link)) half_done.push_back(ends);
  }

  Round round = screen(half_done, std::vector<bool>(fatal.size()));
  if (round.empty()) round = screen(links_.rings(), fatal);
  if (round.empty()) round = follow_up(analysis);
  if (round.empty()) round = strategy_.all_pairs ? screen(all_pairs_, fatal) : glance(analysis);
  if (!round.empty()) return round;

  const std::vector<int> group = bisect_the_rest(analysis.faults()).next;
  const int steps = group.empty() ? 0 : groups_.empty() ? 1 : 2;
  for (int step = 0; step < steps; ++step) round.push_back({Type::group, group, step});
  return round;
}

/// As many as can run together, of the pairs that have yet to be checked and timed.
Round Search::screen(const std::vector<Pair>& pairs, const std::vector<bool>& barred) const {
  std::vector<Pair> due;
  std::ranges::copy_if(pairs, std::back_inserter(due), [&](const Pair& pair) {
    const Link* link = links_.find(pair);
    return link == nullptr || (!link->is_thorough() && !link->stopped());
  });
  return visit(disjoint(due, barred), 0);
}

/// A pair that has never been checked gets at least one check.
Round Search::visit(const std::vector<Pair>& pairs, int checks) const {
  Round round;
  for (int step = 0; step < std::max(checks, 1); ++step) {
    for (const Pair& pair : pairs) {
      const Link* link = links_.find(pair);
      if (checks > 0 || link == nullptr || link->checks == 0)
        round.push_back({Type::check, {pair.first, pair.second}, step});
    }
  }
  // Ranks that wait for a core would time the scheduler.
  add_timings(round, Type::timing, pairs, links_.cluster(), cores_);
  return round;
}

Round Search::retime(const std::vector<Pair>& pairs, const LinkAnalysis& analysis) const {
  std::array<bool, 2> wanted{};
  for (const Pair& pair : pairs) wanted.at(links_.find(pair)->across ? 1 : 0) = true;
  std::array<std::vector<const Link*>, 2> fast;
  for (const auto& [ends, link] : links_.all()) {
    if (link.best > 0 && !links_.seems_slow(link) && !link.stopped() && analysis.is_open(link))
      fast.at(link.across ? 1 : 0).push_back(&link);
  }
  std::vector<Pair> controls;
  for (std::size_t kind = 0; kind < fast.size(); ++kind) {
    std::ranges::stable_sort(fast[kind], {}, &Link::best);
    if (wanted[kind] && !fast[kind].empty())
      controls.push_back(fast[kind][(fast[kind].size() - 1) / 2]->ends);
  }

  Round round;
  const std::vector<int> alone(links_.hosts().size());
  for (int turn = 0; turn < (pairs.empty() ? 0 : turns_of_a_retiming); ++turn) {
    add_timings(round, Type::control, controls, links_.cluster(), alone);
    add_timings(round, Type::retiming, pairs, links_.cluster(), alone);
  }
  return round;
}

Round Search::follow_up(const LinkAnalysis& analysis) const {
  const std::vector<bool> nobody(at(links_.cluster().size()));
  std::vector<Pair> doubted;
  for (const auto& [ends, link] : links_.all()) {
    if (links_.awaits_retiming(link) && analysis.is_open(link)) doubted.push_back(ends);
  }
  Round round = retime(doubted, analysis);
  if (round.empty()) round = visit(analysis.trials(), checks_of_a_suspect);
  if (round.empty()) round = visit(analysis.introductions(), 0);
  for (const Symptom symptom : all_symptoms) {
    if (!round.empty()) break;
    const std::vector<Pair> pairs = analysis.unconfirmed(symptom);
    round = symptom == Symptom::slowness ? retime(pairs, analysis)
                                         : visit(disjoint(pairs, nobody), checks_of_a_suspect);
  }
  return round;
}

/// One step, in which each rank meets its untried partners in the order of a tournament.
Round Search::glance(const LinkAnalysis& analysis) const {
  const int ranks = links_.cluster().size();
  if (ranks > most_ranks_to_glance) return {};
  std::vector<bool> spared(at(ranks));
  for (const Fault& fault : analysis.faults()) {
    if (!fault.convicts() && fault.basis != Fault::Basis::inseparable) continue;
    for (const int rank : fault.ranks) spared[at(rank)] = true;
  }
  Round round;
  for (const auto& [a, b] : tournament(ranks)) {
    if (!spared[at(a)] && !spared[at(b)] && links_.find({a, b}) == nullptr)
      round.push_back({Type::glance, {a, b}});
  }
  return round;
}

/// A group with a known fault in it would only show that again.
GroupSearch Search::bisect_the_rest(const std::vector<Fault>& found) const {
  std::vector<bool> named(at(links_.cluster().size()));
  for (const Fault& fault : found) {
    for (const int rank : fault.ranks) named[at(rank)] = true;
  }
  std::vector<int> rest;
  for (int rank = 0; rank < links_.cluster().size(); ++rank) {
    if (!named[at(rank)]) rest.push_back(rank);
  }
  return search_groups(rest, groups_);
}

std::vector<Fault> Search::faults() const {
  if (!can_start()) return with_hosts(search_starts().faults, links_);
  std::vector<Fault> faults = LinkAnalysis{links_, absent_}.faults();
  std::ranges::move(bisect_the_rest(faults).faults, std::back_inserter(faults));
  return with_hosts(std::move(faults), links_);
}

}  // namespace dtest::locate
