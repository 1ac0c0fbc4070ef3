#include "blame/experiment.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "blame/bisection.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

// A fault that strikes any group with one chance, whatever that is, passes for a rank's about once in 10,000.
constexpr std::size_t groups_to_clear = 6;
constexpr std::size_t groups_without = 18;
constexpr int groups_with = 6;
constexpr int failures_with = 5;

/// For a rank or link that is known to be bad.
constexpr std::size_t groups_to_recall = 4;
/// A fault that depends on the data needs a few tries when a rank changes its place.
constexpr int least_repeats = 8;
constexpr std::size_t halved_above = 8;
constexpr std::size_t most_swapped = 16;

bool holds(const RankOrder& order, int rank) { return std::ranges::count(order, rank) > 0; }

RankOrder all_but(RankOrder order, const RankOrder& left_out) {
  const std::set<int> out{left_out.begin(), left_out.end()};
  std::erase_if(order, [&](int rank) { return out.contains(rank); });
  return order;
}

RankOrder rotated(RankOrder order, std::size_t by) {
  std::ranges::rotate(order, order.begin() + static_cast<std::ptrdiff_t>(by % order.size()));
  return order;
}

RankOrder shuffled(RankOrder order, u64 seed) {
  std::ranges::sort(order, {}, [&](int rank) { return combine(seed, static_cast<u64>(rank)); });
  return order;
}

class Experimenter {
 public:
  explicit Experimenter(const Inquiry& inquiry) : inquiry_(inquiry) {}

  Conviction conclude() {
    const std::optional<std::string> why_not = calibrate();
    if (why_not) return {.text = *why_not};
    Conviction conviction{.has_repeated = true};
    for (const RankOrder& blamed : inquiry_.blamed) {
      const auto is_needed = [&](int rank) {
        RankOrder group = inquiry_.group;
        return !fails_without(rank, group, inquiry_.ranks, 0, groups_to_recall) &&
               count_tries({rank}, false, Verdict::right) > 0;
      };
      if (!all_but(blamed, inquiry_.group).empty() || !std::ranges::all_of(blamed, is_needed)) continue;
      conviction = blamed.size() == 1 ? convicted(blamed) : with_link(blamed);
      conviction.text += "; another finding had shown that";
      return conviction;
    }
    RankOrder group = narrowed(inquiry_.group);
    const std::optional<RankOrder> followed = follow(group, inquiry_.ranks);
    if (!followed) return {.has_repeated = true, .text = why_undecided("it showed too seldom")};
    const RankOrder& needed = *followed;
    if (needed.empty()) {
      if (const RankOrder several = follow_several(); !several.empty()) return convicted(several);
      conviction.follows_no_rank = true;
      conviction.text = "it follows no single rank: each was left out of a group on which it still showed";
    } else if (const char* const doubt = needed.size() <= 2 ? other_cause(needed, inquiry_.ranks) : nullptr) {
      conviction.text = fmt::format("it needs {}, but {}", name_ranks(needed), doubt);
    } else if (needed.size() <= 2 && group.size() < inquiry_.ranks.size()) {
      return needed.size() == 1 ? convicted(needed) : with_link(needed);
    } else if (const auto moved = follow_by_swaps(group, needed)) {
      conviction.culprits = {*moved};
      conviction.text = fmt::format(
          "it follows rank {}: it changes when that rank changes its place, and only then", *moved);
    } else {
      conviction.text = why_undecided("it showed on too few other groups");
    }
    return conviction;
  }

 private:
  using Verdict = GroupResult::Verdict;
  struct Try {
    RankOrder order;
    GroupResult result;
  };

  GroupResult attempt(const RankOrder& order) {
    return tries_.emplace_back(Try{order, inquiry_.run(order, repeats_)}).result;
  }
  bool fails(const RankOrder& order) { return attempt(order).verdict == Verdict::wrong; }

  [[nodiscard]] const std::string& host_of(int rank) const {
    return inquiry_.hosts.at(static_cast<std::size_t>(rank));
  }

  /// Finds how many repeats make a group show the fault. Gives the reason if none does.
  std::optional<std::string> calibrate() {
    repeats_ = inquiry_.most_repeats;
    const GroupResult first = attempt(inquiry_.group);
    if (first.verdict == Verdict::unknown) return "its case could not be repeated on a new communicator";
    if (first.verdict == Verdict::right)
      return fmt::format("it did not show again in {} of its case on a new communicator",
                         counted(static_cast<std::size_t>(repeats_), "run"));
    if (first.repeats == 1) repeats_ = std::min(repeats_, least_repeats);
    return std::nullopt;
  }

  RankOrder narrowed(RankOrder group) {
    while (group.size() > halved_above) {
      const std::size_t size = group.size();
      for (const std::size_t start : {std::size_t{0}, size / 2, size / 4, 3 * size / 4}) {
        RankOrder half = rotated(group, start);
        half.resize((size + 1) / 2);
        if (!fails(half)) continue;
        group = half;
        break;
      }
      if (group.size() == size) break;
    }
    return group;
  }

  /// The group without `rank`, in one of many ways. The first keep every other rank in its place.
  [[nodiscard]] RankOrder variant(const RankOrder& group, int rank, const RankOrder& pool,
                                  std::size_t number) const {
    RankOrder spares = all_but(pool, group);
    std::ranges::stable_partition(spares, [&](int spare) { return host_of(spare) == host_of(rank); });
    RankOrder order = group;
    const std::size_t in_place = std::min<std::size_t>(spares.size(), 2);
    if (number < in_place) {
      std::ranges::replace(order, rank, number == 0 ? spares.front() : spares.back());
      return order;
    }
    number -= in_place;
    const u64 seed = combine(number, static_cast<u64>(rank));
    if (!spares.empty() && (number % 3 != 0 || group.size() == 1)) {
      std::ranges::replace(order, rank, shuffled(spares, seed).front());
      return shuffled(order, seed);
    }
    order = all_but(order, {rank});
    if (order.empty() || number < 3) return order.empty() ? order : rotated(order, number);
    // A fault may need an even size, or a power of two.
    const std::array sizes{order.size() - 1, group.size() / 2, order.size()};
    order = shuffled(order, seed);
    order.resize(std::max<std::size_t>(sizes.at((spares.empty() ? number : number / 3) % sizes.size()), 1));
    return order;
  }

  /// Tries those variants. If one fails, it becomes the `group`.
  bool fails_without(int rank, RankOrder& group, const RankOrder& pool, std::size_t first, std::size_t end) {
    for (std::size_t number = first; number < end; ++number) {
      const RankOrder order = variant(group, rank, pool, number);
      if (order.empty() || !fails(order)) continue;
      group = order;
      return true;
    }
    return false;
  }

  /// The ranks without which no group of `pool` fails. One or two have been tried enough to be named, and
  /// there is no answer if the fault was too fickle for that.
  std::optional<RankOrder> follow(RankOrder& group, const RankOrder& pool) {
    RankOrder open = group;
    std::ranges::stable_partition(open, [&](int rank) { return !holds(inquiry_.suspects, rank); });
    RankOrder needed;
    const auto keep_members = [&] {
      for (RankOrder* ranks : {&open, &needed}) *ranks = all_but(*ranks, all_but(*ranks, group));
    };
    constexpr std::size_t most_needed = 4;
    while (!open.empty() && needed.size() < most_needed) {
      const int rank = open.front();
      open.erase(open.begin());
      fails_without(rank, group, pool, 0, groups_to_clear) ? keep_members() : needed.push_back(rank);
    }
    needed.insert(needed.end(), open.begin(), open.end());
    open.clear();

    // Groups with and without them take turns, so that a fault that comes and goes cannot pass for theirs.
    for (std::size_t at = 0; at < std::min(needed.size(), most_needed);) {
      const int rank = needed[at];
      const bool is_finalist = needed.size() <= 2;
      int failures = 0;
      bool is_cleared = false;
      constexpr std::size_t at_a_time = (groups_without - groups_to_clear) / groups_with;
      for (std::size_t first = groups_to_clear; first < groups_without && !is_cleared; first += at_a_time) {
        is_cleared = fails_without(rank, group, pool, first, first + at_a_time);
        failures += is_finalist && !is_cleared && fails(group) ? 1 : 0;
      }
      if (is_cleared) keep_members();
      const bool is_shaky =
          failures < failures_with || count_tries({rank}, false, Verdict::right) < groups_without / 2;
      if (is_finalist && !is_cleared && is_shaky) return std::nullopt;
      at = is_cleared ? 0 : at + 1;
    }
    std::ranges::sort(needed);
    return needed;
  }

  [[nodiscard]] std::string why_undecided(const char* usual) const {
    const std::size_t unknown = count_tries({}, true, Verdict::unknown);
    if (2 * unknown < tries_.size()) return fmt::format("{} to single out a rank", usual);
    return fmt::format("its case was skipped or ended in an error on {} of {}", unknown,
                       counted(tries_.size(), "group"));
  }

  [[nodiscard]] std::set<std::string> hosts_of(const RankOrder& order) const {
    std::set<std::string> hosts;
    for (const int rank : order) hosts.insert(host_of(rank));
    return hosts;
  }

  /// A rank that is alone on its host is needed by any fault of groups on so many hosts. It is told from that
  /// by a sound group without it, on as many hosts as a failing one.
  bool is_told_from_network(const RankOrder& ranks, const RankOrder& pool) {
    const auto is_told = [&] {
      std::size_t fewest_failing = inquiry_.hosts.size();
      std::size_t most_passing = 0;
      for (const auto& [order, result] : tries_) {
        const std::size_t hosts = hosts_of(order).size();
        if (result.verdict == Verdict::wrong) fewest_failing = std::min(fewest_failing, hosts);
        if (result.verdict == Verdict::right && !all_but(ranks, order).empty())
          most_passing = std::max(most_passing, hosts);
      }
      return most_passing >= fewest_failing;
    };
    const RankOrder others = all_but(pool, ranks);
    for (u64 seed = 0; seed < groups_with && !others.empty() && !is_told(); ++seed) {
      const std::string& left_out = host_of(shuffled(others, seed).front());
      RankOrder order = shuffled(pool, seed);
      std::erase_if(order, [&](int rank) { return host_of(rank) == left_out && !holds(ranks, rank); });
      attempt(order);
    }
    return is_told();
  }

  /// The first ranks are needed by any fault of a library's short cut for groups in the job's own order.
  bool is_told_from_order(const RankOrder& ranks, const RankOrder& pool) {
    const auto is_told = [&] {
      return std::ranges::any_of(tries_, [&](const Try& each) {
        return each.result.verdict == Verdict::wrong &&
               std::ranges::mismatch(each.order, inquiry_.ranks).in1 != each.order.end();
      });
    };
    for (u64 seed = 0; seed < groups_with && !is_told(); ++seed) {
      RankOrder order = shuffled(pool, seed);
      std::ranges::stable_partition(order, [&](int rank) { return holds(ranks, rank); });
      order.resize(
          std::min(order.size(), std::max<std::size_t>(inquiry_.group.size(), ranks.size() + seed % 2)));
      attempt(order);
    }
    return is_told();
  }

  /// What else would explain that the fault needs these ranks; null if nothing would.
  const char* other_cause(const RankOrder& ranks, const RankOrder& pool) {
    if (!is_told_from_network(ranks, pool))
      return "no other ranks span as many hosts, so one more host is needed to tell that from the network";
    return is_told_from_order(ranks, pool) ? nullptr : "it shows only on groups in the job's own order";
  }

  /// With several bad ranks, none is needed. A bisection names them, and each is then tried without the rest.
  RankOrder follow_several() {
    std::map<RankOrder, bool> results;
    Bisection bisection = bisect(inquiry_.ranks, results);
    for (; !bisection.next.empty(); bisection = bisect(inquiry_.ranks, results)) {
      const RankOrder& next = bisection.next;
      results[next] = fails(next) || fails(rotated(next, 1)) ||
                      (next.size() > 2 && fails(rotated(next, next.size() - 1)));
    }
    RankOrder named;
    for (const Bisection::Part& part : bisection.parts) {
      if (part.basis == Bisection::Basis::replaced) named.push_back(part.ranks.front());
    }
    RankOrder culprits;
    for (const int rank :
         named.size() > 1 && 2 * named.size() <= inquiry_.ranks.size() ? named : RankOrder{}) {
      const RankOrder pool = all_but(inquiry_.ranks, all_but(named, {rank}));
      const auto alone = std::ranges::find_if(tries_, [&](const Try& each) {
        return each.result.verdict == Verdict::wrong && holds(each.order, rank) &&
               all_but(each.order, pool).empty();
      });
      if (alone == tries_.end()) continue;
      RankOrder group = alone->order;
      if (follow(group, pool) == RankOrder{rank} && group.size() < pool.size() &&
          other_cause({rank}, pool) == nullptr)
        culprits.push_back(rank);
    }
    std::ranges::sort(culprits);
    return culprits;
  }

  /// With other hosts, its place is also that of the network's part in the result.
  [[nodiscard]] bool is_alone_on_host(int rank) const {
    const auto others = hosts_of(all_but(inquiry_.ranks, {rank}));
    return !others.contains(host_of(rank)) && others.size() + 1 < inquiry_.ranks.size();
  }

  /// For a fault that no smaller group shows. Each place has the same data in every order, so a symptom that
  /// repeats can change only with the place of a rank that it follows. Among three, a link does the same.
  std::optional<int> follow_by_swaps(const RankOrder& group, const RankOrder& needed) {
    const std::size_t size = group.size();
    if (size < 4 || size > most_swapped) return std::nullopt;
    const GroupResult usual = attempt(group);
    const auto is_as_usual = [&](const RankOrder& order) {
      const GroupResult result = attempt(order);
      return result.verdict == Verdict::wrong && result.symptom == usual.symptom;
    };
    if (usual.verdict != Verdict::wrong || !is_as_usual(group)) return std::nullopt;
    for (const int rank : needed) {
      const auto place = std::ranges::find(group, rank) - group.begin();

      const auto around = [&](RankOrder others, std::ptrdiff_t at) {
        others.insert(others.begin() + at, rank);
        return others;
      };
      const RankOrder others = all_but(group, {rank});
      if (!is_as_usual(around(rotated(others, 1), place)) ||
          !is_as_usual(around({others.rbegin(), others.rend()}, place)))
        continue;
      for (std::ptrdiff_t other = 0; other < std::ssize(group); ++other) {
        if (other == place || is_as_usual(around(others, other))) continue;
        // A fault that comes and goes would differ there too, and would not then stay the same.
        bool stays = !is_alone_on_host(rank) && !is_as_usual(around(rotated(others, 1), other));
        for (u64 seed = 0; seed < groups_with && stays; ++seed)
          stays = is_as_usual(around(shuffled(others, seed), place)) &&
                  !is_as_usual(around(shuffled(others, seed), other));
        if (stays) return rank;
        break;
      }
    }
    return std::nullopt;
  }

  /// The tries with this verdict that had all of `ranks`, or else lacked one.
  [[nodiscard]] std::size_t count_tries(const RankOrder& ranks, bool with, Verdict verdict) const {
    return static_cast<std::size_t>(std::ranges::count_if(tries_, [&](const Try& each) {
      return each.result.verdict == verdict && all_but(ranks, each.order).empty() == with;
    }));
  }

  [[nodiscard]] std::string tally(const RankOrder& ranks) const {
    const std::size_t wrong = count_tries(ranks, true, Verdict::wrong);
    return fmt::format("it showed on {} of {} with {}, and on none of {} without", wrong,
                       counted(wrong + count_tries(ranks, true, Verdict::right), "group"),
                       ranks.size() == 1 ? "that rank" : "both", count_tries(ranks, false, Verdict::right));
  }

  [[nodiscard]] Conviction convicted(const RankOrder& ranks) const {
    return {.culprits = ranks,
            .has_repeated = true,
            .text = fmt::format(
                "it follows {}: {}", name_ranks(ranks),
                ranks.size() == 1 ? tally(ranks) : "it showed with any one of them, and not without them")};
  }

  [[nodiscard]] Conviction with_link(const RankOrder& ends) const {
    return {.link = ends,
            .has_repeated = true,
            .text = fmt::format("it follows the link between ranks {} and {}: {}", ends[0], ends[1],
                                tally(ends))};
  }

  const Inquiry& inquiry_;
  int repeats_ = 1;
  std::vector<Try> tries_;
};

}  // namespace

Conviction convict_by_experiment(const Inquiry& inquiry) {
  try {
    return Experimenter{inquiry}.conclude();
  } catch (const OutOfTime&) {
    return {.has_repeated = true, .text = "its time ran out; --experiment-time allows more"};
  }
}

}  // namespace dtest
