#include "commands/locate/link_analysis.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace dtest::locate {
namespace {

constexpr int most_partners = 8;
/// When all seem to fail, each further one is unlikely to be the exception.
constexpr int most_doubtful_partners = 5;

unsigned bit_of(bool across, Symptom symptom) {
  return (across ? 2U : 1U) << (2 * static_cast<unsigned>(symptom));
}

/// A link, like a rank, is accused of its first symptom only.
bool has_worse(const Link& link, Symptom symptom) {
  return std::ranges::any_of(
      all_symptoms, [&](Symptom other) { return other < symptom && Links::is_confirmed(link, other); });
}

}  // namespace

LinkAnalysis::LinkAnalysis(const Links& links, std::vector<Fault> known)
    : links_(links),
      convictions_(std::move(known)),
      convicted_(at(links.cluster().size())),
      works_(convicted_.size()) {
  for (const Fault& fault : convictions_) convicted_[at(fault.ranks.front())] = true;
  for (const auto& [ends, link] : links_.all()) {
    for (const Symptom symptom : all_symptoms) {
      if (!links_.is_good(link, symptom)) continue;
      for (const int end : {ends.first, ends.second}) works_[at(end)] |= bit_of(link.across, symptom);
    }
  }
  for (const Symptom symptom : all_symptoms) {
    // All at once, so that the order of the ranks decides nothing.
    std::vector<int> guilty;
    for (int rank = 0; rank < links_.cluster().size(); ++rank) {
      if (!is_convicted(rank) && is_guilty(rank, symptom)) guilty.push_back(rank);
    }
    for (const int rank : guilty) {
      convicted_[at(rank)] = true;
      convictions_.push_back({Fault::Part::rank, symptom, {rank}, Fault::Basis::partners});
    }
  }
}

bool LinkAnalysis::works(int rank, bool across, Symptom symptom) const {
  return (works_[at(rank)] & bit_of(across, symptom)) != 0;
}

LinkAnalysis::Record LinkAnalysis::record_of(int rank, bool across, Symptom symptom) const {
  Record record;
  std::optional<int> witness_host;
  for (const Link* link : links_.of(rank)) {
    if (link->across != across) continue;
    const int other = link->other(rank);
    if (links_.is_good(*link, symptom)) ++record.good;
    if (is_convicted(other)) continue;
    if (link->is_thorough() || link->stopped()) ++record.tried;
    if (!links_.is_bad(*link, symptom)) continue;
    ++record.bad;
    if (!works(other, across, symptom)) continue;
    ++record.witnesses;
    const int host = links_.cluster().host(other);
    record.wide |= witness_host.value_or(host) != host;
    witness_host = host;
  }
  return record;
}

bool LinkAnalysis::is_guilty(int rank, Symptom symptom) const {
  const std::array records{record_of(rank, false, symptom), record_of(rank, true, symptom)};
  const auto has_met_all = [&](bool across) { return !next_partner(rank, across, symptom); };
  for (const bool across : {false, true}) {
    const Record& record = records.at(across ? 1 : 0);
    if (record.witnesses < 2 || record.witnesses <= 2 * record.good) continue;
    if (across && record.good > 0 && !record.wide) continue;  // That is the way between two hosts.
    // Two bad links can meet by chance, but a third hang would cost a restart.
    if (record.witnesses > 2 || is_fatal(symptom) || has_met_all(across)) return true;
  }
  // In a small job it takes a partner of each kind to make two.
  const auto fails_with_a_witness = [&](bool across) {
    return std::ranges::any_of(links_.of(rank), [&](const Link* link) {
      const int other = link->other(rank);
      return link->across == across && links_.is_bad(*link, symptom) && !is_convicted(other) &&
             (works(other, true, symptom) || works(other, false, symptom));
    });
  };
  return records[0].good + records[1].good == 0 && fails_with_a_witness(false) &&
         fails_with_a_witness(true) && has_met_all(false) && has_met_all(true);
}

std::optional<int> LinkAnalysis::next_partner(int rank, bool across, Symptom symptom,
                                              const std::vector<bool>& busy) const {
  const Cluster& cluster = links_.cluster();
  const int tried = record_of(rank, across, symptom).tried;
  if (tried >= most_partners) return std::nullopt;
  std::vector<bool> met(at(cluster.size()));
  std::vector<int> visits(links_.hosts().size());
  for (const Link* link : links_.of(rank)) {
    if (!link->is_thorough() && !link->stopped()) continue;
    met[at(link->other(rank))] = true;
    if (across) ++visits[at(cluster.host(link->other(rank)))];
  }
  const auto is_suspect = [&](int other) {
    return std::ranges::any_of(links_.of(other),
                               [&](const Link* link) { return links_.is_bad(*link, symptom); });
  };

  // Best is one that works, on a new host, on the same rail, and above suspicion.
  using Drawbacks = std::tuple<bool, int, bool, bool>;
  std::optional<std::pair<Drawbacks, int>> best;
  const std::vector<int>& neighbours = links_.hosts()[at(cluster.host(rank))];
  const int count = across ? cluster.size() : static_cast<int>(neighbours.size());
  for (int distance = 1; distance < count && (!best || best->first != Drawbacks{}); ++distance) {
    const int other =
        across ? (rank + distance) % count : neighbours[at((links_.place(rank) + distance) % count)];
    if (across && cluster.host(other) == cluster.host(rank)) continue;
    if (met[at(other)] || is_convicted(other) || (!busy.empty() && busy[at(other)])) continue;
    const bool doubtful = !works(other, across, symptom);
    if (doubtful && tried >= most_doubtful_partners) continue;
    const Drawbacks drawbacks{doubtful, visits[at(cluster.host(other))],
                              across && links_.place(other) != links_.place(rank), is_suspect(other)};
    if (!best || drawbacks < best->first) best = {drawbacks, other};
  }
  return best ? std::optional{best->second} : std::nullopt;
}

template <class Wants>
void LinkAnalysis::pair_up(Symptom symptom, Wants wants, std::vector<bool>& busy,
                           std::vector<Pair>& pairs) const {
  for (int rank = 0; rank < links_.cluster().size(); ++rank) {
    for (const bool across : {true, false}) {
      if (is_convicted(rank) || busy[at(rank)] || !wants(record_of(rank, across, symptom))) continue;
      const auto partner = next_partner(rank, across, symptom, busy);
      if (!partner) continue;
      busy[at(rank)] = busy[at(*partner)] = true;
      pairs.push_back(pair_of(rank, *partner));
    }
  }
}

std::vector<Pair> LinkAnalysis::trials() const {
  std::vector<bool> busy(convicted_.size());
  std::vector<Pair> pairs;
  for (const Symptom symptom : all_symptoms) {
    pair_up(
        symptom, [](const Record& record) { return record.bad > 0 && record.good < std::max(2, record.bad); },
        busy, pairs);
    // A rank that may hang is no partner for any other purpose.
    if (!pairs.empty()) break;
  }
  return pairs;
}

std::vector<Pair> LinkAnalysis::introductions() const {
  std::vector<bool> busy(convicted_.size());
  std::vector<Pair> pairs;
  pair_up(Symptom::corruption, [](const Record& record) { return record.tried == 0; }, busy, pairs);
  return pairs;
}

bool LinkAnalysis::is_cleared(int rank, bool across, Symptom symptom) const {
  // On a host of two ranks, nothing but the link in question is within the host.
  return works(rank, across, symptom) ||
         (!across && works(rank, true, symptom) && record_of(rank, false, symptom).bad == 1);
}

bool LinkAnalysis::has_cleared_ends(const Link& link, Symptom symptom) const {
  return is_cleared(link.ends.first, link.across, symptom) &&
         is_cleared(link.ends.second, link.across, symptom);
}

std::vector<Pair> LinkAnalysis::unconfirmed(Symptom symptom) const {
  std::vector<Pair> pairs;
  for (const auto& [ends, link] : links_.all()) {
    if (!links_.is_bad(link, symptom) || !is_open(link) || has_worse(link, symptom)) continue;
    if (Links::is_confirmed(link, symptom) || Links::is_exhausted(link, symptom)) continue;
    if (link.stopped() && (!is_fatal(symptom) || link.count(Symptom::hang) + link.count(Symptom::crash) > 1))
      continue;
    if (symptom == Symptom::slowness || has_cleared_ends(link, symptom)) pairs.push_back(ends);
  }
  return pairs;
}

std::vector<Fault> LinkAnalysis::faults() const {
  std::vector<Fault> faults = convictions_;
  for (const Symptom symptom : all_symptoms) {
    std::vector<Pair> tangled;
    for (const auto& [ends, link] : links_.all()) {
      if (!links_.is_bad(link, symptom) || !is_open(link) || has_worse(link, symptom)) continue;
      const std::vector ranks{ends.first, ends.second};
      if (!has_cleared_ends(link, symptom)) {
        tangled.push_back(ends);
      } else if (Links::is_confirmed(link, symptom)) {
        faults.push_back({Fault::Part::link, symptom, ranks, Fault::Basis::ends_work});
      } else {
        faults.push_back({Fault::Part::group, symptom, ranks, Fault::Basis::unrepeated});
      }
    }
    add_tangles(tangled, symptom, faults);
  }
  return faults;
}

/// A fault for each set of ranks that these links connect.
void LinkAnalysis::add_tangles(const std::vector<Pair>& tangled, Symptom symptom,
                               std::vector<Fault>& faults) const {
  std::vector<int> leaders(convicted_.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](int rank) {
    while (leaders[at(rank)] != rank) rank = leaders[at(rank)] = leaders[at(leaders[at(rank)])];
    return rank;
  };
  for (const auto& [a, b] : tangled) {
    const int leader = leader_of(a);
    leaders[at(leader_of(b))] = leader;
  }
  std::map<int, std::vector<int>> tangles;
  for (int rank = 0; rank < links_.cluster().size(); ++rank) tangles[leader_of(rank)].push_back(rank);

  for (auto& [leader, ranks] : tangles) {
    if (ranks.size() == 1) continue;
    // Ranks that work with other hosts, and with none of each other, have a fault of their host in common.
    const bool is_host = ranks == links_.hosts()[at(links_.cluster().host(leader))] &&
                         std::ranges::all_of(ranks, [&](int rank) {
                           return works(rank, true, symptom) && !works(rank, false, symptom);
                         });
    faults.push_back({is_host ? Fault::Part::host : Fault::Part::group, symptom, std::move(ranks),
                      is_host ? Fault::Basis::partners : Fault::Basis::inseparable});
  }
}

}  // namespace dtest::locate
