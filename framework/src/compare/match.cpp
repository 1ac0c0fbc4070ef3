// Each host of NEW is compared by itself, as a median over hosts would hide a minority of slow ones.
#include "compare/match.hpp"

#include <fmt/format.h>

#include "core/case_key.hpp"
#include "nccl_tests/limits.hpp"

namespace dtest {
namespace {

using SeriesBy = std::map<std::string, std::vector<const Series*>>;

/// The series with a figure, and if asked those that failed, grouped by their id or by their hosts.
SeriesBy grouped(const Side& side, std::string Series::* key, bool with_failed) {
  SeriesBy groups;
  for (const Series& series : side.cases) {
    if (series.has_figure() || (with_failed && series.failure)) groups[series.*key].push_back(&series);
  }
  return groups;
}

std::string id_on(const std::string& id, const std::string& hosts) {
  return CaseKey{id}.with("host=" + (hosts.empty() ? "unknown" : hosts));
}

class Matcher {
 public:
  Matcher(Comparison& comparison, const Side& old_side, const Side& new_side)
      : comparison_(comparison),
        old_(old_side),
        new_(new_side),
        old_by_id_(grouped(old_side, &Series::id, false)),
        old_by_hosts_(grouped(old_side, &Series::hosts, false)),
        new_by_id_(grouped(new_side, &Series::id, true)),
        new_by_hosts_(grouped(new_side, &Series::hosts, true)) {
    comparison.old_side.hosts = old_by_hosts_.size();
    comparison.new_side.hosts = new_by_hosts_.size();
  }

  std::vector<TimedPair> pair_cases() {
    std::vector<TimedPair> pairs;
    std::set<std::string> judged_hosts;
    for (const Series& now : new_.cases) {
      if (!now.failure && !now.has_figure()) continue;
      std::string id = new_by_id_.at(now.id).size() > 1 ? id_on(now.id, now.hosts) : now.id;
      const Series* before = reference_for(now);
      if (before == nullptr && !now.failure) {
        comparison_.only_new.push_back(std::move(id));
        continue;
      }
      judged_hosts.insert(now.hosts);
      ComparedCase& compared = comparison_.cases.emplace_back(ComparedCase{
          std::move(id), now.hosts, now.bytes, now.failure ? Change::failed : Change::same, now.failure});
      if (before != nullptr) {
        compared.bytes = std::max(now.bytes, before->bytes);
        compared.old_launches = before->launches.size();
        compared.old_us = stats::median(before->launches);
      }
      if (now.failure) continue;
      compared.new_launches = now.launches.size();
      compared.new_us = stats::median(now.launches);
      pairs.push_back({comparison_.cases.size() - 1, before->launches, &now});
    }
    for (const auto& [hosts, cases] : new_by_hosts_) {
      if (!judged_hosts.empty() && !judged_hosts.contains(hosts))
        comparison_.problems.push_back(
            fmt::format("{} timed none of OLD's cases, but for example {}", hosts, cases.front()->id));
    }
    return pairs;
  }

  void find_missing() {
    find_missing_hosts();
    std::map<std::string, std::vector<std::string>> shared_ids_by_sweep;
    for (const Series& before : old_.cases) {
      if (!before.has_figure()) continue;
      const bool is_first = old_by_id_.at(before.id).front() == &before;
      if (!new_by_id_.contains(before.id)) {
        if (is_first) comparison_.only_old.push_back(before.id);
        continue;
      }
      if (is_first) shared_ids_by_sweep[sweep_in_id(before.id)].push_back(before.id);
      if (new_by_hosts_.contains(before.hosts)) require(before.id, before.hosts);
    }
    // A host that OLD does not know has to have every size of the sweeps that it ran.
    for (const auto& [hosts, cases] : new_by_hosts_) {
      if (old_by_hosts_.contains(hosts)) continue;
      std::set<std::string> sweeps;
      for (const Series* now : cases) sweeps.insert(sweep_in_id(now->id));
      for (const std::string& sweep : sweeps) {
        if (comparison_.only_old.size() > side_limits::cases.most) return;
        for (const std::string& id : shared_ids_by_sweep[sweep]) require(id, hosts);
      }
    }
  }

 private:
  /// Sides that share no host are two clusters, and the hosts of one are not missing from the other. Jobs of
  /// several hosts get others from a scheduler each time, so there it is their number that must not fall.
  void find_missing_hosts() {
    const auto is_in_new = [&](const std::string& host) {
      return new_.all_hosts.contains(host) || new_by_hosts_.contains(host);
    };
    std::set<std::string> wanted = old_.all_hosts;
    for (const auto& [hosts, cases] : old_by_hosts_) {
      if (hosts.find('+') == std::string::npos) wanted.insert(hosts);  // also a log that names none
    }
    if (std::ranges::none_of(wanted, is_in_new)) return;
    for (const std::string& host : wanted) {
      if (!is_in_new(host) && (old_by_hosts_.contains(host) || new_.all_hosts.size() < old_.all_hosts.size()))
        comparison_.problems.push_back(fmt::format("OLD has times from {}, and NEW has none", host));
    }
  }

  /// OLD's launches on the same hosts, else those on its only other hosts, else the time of its median host.
  const Series* reference_for(const Series& now) {
    if (const Series* own = old_.find(now.id, now.hosts); own != nullptr && own->has_figure()) return own;
    const auto others = old_by_id_.find(now.id);
    if (others == old_by_id_.end()) return nullptr;
    if (others->second.size() == 1) return others->second.front();
    const auto [typical, is_new] = typical_.try_emplace(now.id);
    if (is_new) {
      std::vector<double> medians;
      for (const Series* other : others->second) medians.push_back(stats::median(other->launches));
      typical->second.launches = {stats::median(medians)};
    }
    return &typical->second;
  }

  void require(const std::string& id, const std::string& hosts) {
    const Series* now = new_.find(id, hosts);
    if (now == nullptr || (!now->failure && !now->has_figure()))
      comparison_.only_old.push_back(id_on(id, hosts));
  }

  Comparison& comparison_;
  const Side& old_;
  const Side& new_;
  SeriesBy old_by_id_;
  SeriesBy old_by_hosts_;
  SeriesBy new_by_id_;
  SeriesBy new_by_hosts_;
  std::map<std::string, Series> typical_;
};

}  // namespace

std::vector<TimedPair> match_cases(Comparison& comparison, const Side& old_side, const Side& new_side) {
  Matcher matcher{comparison, old_side, new_side};
  matcher.find_missing();
  return matcher.pair_cases();
}

}  // namespace dtest
