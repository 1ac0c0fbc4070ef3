#include "plan/shard.hpp"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/hash.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest {

Shard parse_shard(std::string_view text) {
  const auto sides = split(text, '/');
  const auto side = [&](std::size_t which) {
    return to_number<std::size_t>(trimmed(sides[which])).value_or(0);
  };
  const Shard shard = sides.size() == 2 ? Shard{side(0), side(1)} : Shard{0, 0};
  if (shard.number < 1 || shard.number > shard.count || shard.count > most_cases) {
    throw UsageError(fmt::format("'{}' is not I/N with 1 <= I <= N <= {}; the first of four shards is 1/4",
                                 text, most_cases));
  }
  return shard;
}

std::vector<Case> take_shard(std::vector<Case> plan, Shard shard) {
  if (shard.count == 1) return plan;
  // Cases that run are dealt first, so that a shard does not get only skips while another has work to spare.
  const auto runnable = static_cast<std::size_t>(std::ranges::count(plan, "", &Case::skip_reason));
  // Another shard answers for a request whose cases in this one are known to be skipped.
  std::unordered_set<Request> served;
  for (const Case& planned : plan) {
    if (planned.skip_reason.empty()) served.insert(planned.requests.begin(), planned.requests.end());
  }
  for (Case& planned : plan) {
    if (!planned.skip_reason.empty())
      std::erase_if(planned.requests, [&](const Request& request) { return served.contains(request); });
  }
  std::size_t next_runnable = 0;
  std::size_t next_skipped = runnable;
  std::vector<Case> share;
  for (Case& planned : plan) {
    const std::size_t place = planned.skip_reason.empty() ? next_runnable++ : next_skipped++;
    // Each round starts at another shard, or an axis with N values would give one shard all large counts.
    const std::size_t round = place / shard.count;
    const std::size_t start = round == 0 ? 0 : mix64(round) % shard.count;
    if ((place + start) % shard.count + 1 == shard.number) share.push_back(std::move(planned));
  }
  if (share.empty()) {
    throw UsageError(fmt::format("--shard {}/{} is empty, as the plan has only {}; use fewer shards",
                                 shard.number, shard.count, counted(plan.size(), "case")));
  }
  return share;
}

}  // namespace dtest
