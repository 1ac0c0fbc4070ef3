#include "report/culprits.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "util/text.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_culprit_lines = 8;
constexpr std::size_t most_suspect_lines = 3;

/// "rank 2 (node1, GPU 2, GPU-5c3a..., 0000:4e:00.0)", which is all that a ticket needs.
std::string for_ticket(int rank, const std::vector<RankInfo>& job) {
  if (static_cast<std::size_t>(rank) >= job.size()) return name_ranks({rank});
  const RankInfo& info = job[static_cast<std::size_t>(rank)];
  std::string text = fmt::format("rank {} ({}", rank, info.host);
  for (const std::string& part :
       {info.ordinal < 0 ? "" : fmt::format("GPU {}", info.ordinal), info.uuid, info.bus_id})
    text += part.empty() ? "" : ", " + part;
  return text + ")";
}

/// The ranks that have any such cases, those with the most first.
std::vector<int> ranked(const std::map<int, Culprits::Cases>& by_rank, std::size_t Culprits::Cases::* cases) {
  std::vector<int> ranks;
  for (const auto& [rank, own] : by_rank) {
    if (own.*cases > 0) ranks.push_back(rank);
  }
  std::ranges::stable_sort(ranks, std::greater{}, [&](int rank) { return by_rank.at(rank).*cases; });
  return ranks;
}

}  // namespace

Culprits::Culprits(const Run& run) : job(run.info.ranks) {
  run.each([&](const std::string&, const TestRecord&, const Outcome& outcome) {
    if (outcome.status != Status::failed) return;
    ++failed;
    std::set<Cases*> convicted;
    std::set<Cases*> suspected;
    std::string unplaced_by;
    const bool has_other_reason = std::ranges::count(outcome.failures, "", &Failure::known) > 0;
    for (const Failure& failure : outcome.failures) {
      if (!failure.known.empty() && has_other_reason) continue;
      const auto convict = [&](Cases& cases) {
        convicted.insert(&cases);
        // An experiment that rests on another says so, and is the longer.
        if (!failure.experiment.empty() &&
            (cases.experiment.empty() || failure.experiment.size() < cases.experiment.size()))
          cases.experiment = failure.experiment;
      };
      for (const int rank : failure.culprits) convict(by_rank[rank]);
      for (const int rank : failure.suspects) suspected.insert(&by_rank[rank]);
      if (failure.link.size() == 2) convict(by_link[failure.link]);
      if (unplaced_by.empty()) unplaced_by = failure.experiment;
    }
    for (Cases* cases : convicted) ++cases->convicted;
    for (Cases* cases : suspected) ++cases->suspected;
    if (convicted.empty() && !unplaced_by.empty()) ++unplaced[unplaced_by];
  });
}

std::vector<int> Culprits::ranks() const {
  std::vector<int> convicted = ranked(by_rank, &Cases::convicted);
  std::ranges::sort(convicted);
  return convicted;
}

std::vector<std::string> Culprits::lines() const {
  std::vector<std::string> lines;
  const auto add = [&](const char* word, const std::string& who, std::size_t cases, const std::string& why) {
    lines.push_back(fmt::format("{} {}: {} of {}{}", word, who, cases, counted(failed, "failed case"),
                                why.empty() ? "" : "\n        " + why));
  };
  const std::vector<int> convicted = ranked(by_rank, &Cases::convicted);
  for (std::size_t i = 0; i < std::min(convicted.size(), most_culprit_lines); ++i) {
    const Cases& own = by_rank.at(convicted[i]);
    add("culprit", for_ticket(convicted[i], job), own.convicted, own.experiment);
  }
  std::map<std::string, std::vector<int>> by_host;
  for (const int rank : ranks()) {
    if (static_cast<std::size_t>(rank) < job.size())
      by_host[job[static_cast<std::size_t>(rank)].host].push_back(rank);
  }
  for (const auto& [host, own] : by_host) {
    if (convicted.size() > 1 && lines.size() < 2 * most_culprit_lines)
      lines.push_back(fmt::format("host    {}: {} convicted", host, name_ranks(own)));
  }
  for (const auto& [ends, own] : by_link) {
    if (lines.size() >= 2 * most_culprit_lines) break;
    add("link   ", for_ticket(ends[0], job) + " and " + for_ticket(ends[1], job), own.convicted,
        own.experiment);
  }
  if (!lines.empty()) return lines;

  const std::vector<int> suspects = ranked(by_rank, &Cases::suspected);
  for (std::size_t i = 0; i < std::min(suspects.size(), most_suspect_lines); ++i)
    add("suspect", for_ticket(suspects[i], job), by_rank.at(suspects[i]).suspected, "");
  const auto most = std::ranges::max_element(unplaced, {}, [](const auto& entry) { return entry.second; });
  if (most != unplaced.end()) add("no rank", "is convicted", most->second, most->first);
  return lines;
}

}  // namespace dtest
