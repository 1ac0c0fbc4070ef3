#include "blame/experiment.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "support.hpp"

namespace dtest::testing {
namespace {

/// The symptom of one run of a case on a group; 0 if it is right.
using Flaw = std::function<std::uint64_t(const RankOrder&)>;

struct Inquired : Conviction {
  int groups = 0;
};

/// `hosts` has a letter for each rank.
Inquired inquire(const std::string& hosts, const Flaw& flaw, RankOrder group = {}, int most_groups = 1000) {
  Inquiry inquiry{.ranks = Ranks(hosts.size()), .most_repeats = 50};
  std::iota(inquiry.ranks.begin(), inquiry.ranks.end(), 0);
  inquiry.group = group.empty() ? inquiry.ranks : std::move(group);
  for (const char host : hosts) inquiry.hosts.emplace_back(1, host);
  int groups = 0;
  inquiry.run = [&](const RankOrder& order, int repeats) {
    if (++groups > most_groups) throw OutOfTime{};
    for (int repeat = 1; repeat <= repeats; ++repeat) {
      if (const std::uint64_t symptom = flaw(order))
        return GroupResult{GroupResult::Verdict::wrong, repeat, symptom};
    }
    return GroupResult{GroupResult::Verdict::right, repeats};
  };
  const Conviction conviction = convict_by_experiment(inquiry);
  return {conviction, groups};
}

/// From 1; 0 for a rank that is not in the group.
std::uint64_t place_in(const RankOrder& order, int rank) {
  const auto found = std::ranges::find(order, rank);
  return found == order.end() ? 0 : static_cast<std::uint64_t>(found - order.begin()) + 1;
}

/// In a chain, only the ranks between its ends pass data on.
Flaw bad_relay(int rank) {
  return [=](const RankOrder& order) {
    const std::uint64_t place = place_in(order, rank);
    return place > 1 && place < order.size() ? place : 0;
  };
}

TEST_SUITE("experiment") {
  TEST_CASE("a bad relay is convicted, in a few dozen groups whatever the size of the job") {
    for (const std::size_t size : {4U, 5U, 8U, 64U, 4096U}) {
      for (const int rank : {1, 2, static_cast<int>(size) - 2}) {
        const Inquired result = inquire(std::string(size, 'a'), bad_relay(rank));
        INFO(size, " ranks: ", result.text);
        CHECK(result.culprits == Ranks{rank});
        CHECK(result.groups <= 70);
      }
    }
  }

  TEST_CASE("a rank that fails now and then is convicted") {
    std::mt19937_64 random{1};
    const auto flaw = [&](const RankOrder& order) { return random() % 5 == 0 ? place_in(order, 6) : 0; };
    int convicted = 0;
    for (int round = 0; round < 100; ++round) {
      const Ranks culprits = inquire("aaaaaaaa", flaw).culprits;
      REQUIRE((culprits.empty() || culprits == Ranks{6}));
      convicted += culprits.empty() ? 0 : 1;
    }
    CHECK(convicted >= 90);
  }

  TEST_CASE("a bad link is named, and convicts neither end") {
    const Inquired result = inquire("aaaaaaaa", [](const RankOrder& order) {
      return place_in(order, 2) > 0 && place_in(order, 3) == place_in(order, 2) + 1;
    });
    CHECK(result.link == Ranks{2, 3});
    CHECK(result.culprits.empty());
  }

  TEST_CASE("all ranks of a bad host are convicted") {
    const auto flaw = [](const RankOrder& order) { return order.size() > 1 && std::ranges::max(order) >= 4; };
    CHECK(inquire("aaaabbbb", flaw).culprits == Ranks{4, 5, 6, 7});
  }

  TEST_CASE("a fault that only the whole job shows is followed through swaps") {
    const auto flaw = [](const RankOrder& order) { return order.size() == 7 ? place_in(order, 4) : 0; };
    CHECK(inquire("aaaaaaa", flaw).culprits == Ranks{4});
  }

  TEST_CASE("no fault of the library convicts a rank") {
    const std::vector<Flaw> flaws{
        [](const RankOrder& order) { return order.size() >= 3; },
        [](const RankOrder& order) { return order.size() == 5; },
        [](const RankOrder& order) { return order.size() % 2 == 1; },
        [](const RankOrder& order) { return place_in(order, 0) == 0; },
        [](const RankOrder& order) { return !std::ranges::is_sorted(order); },
        [](const RankOrder& order) { return order.front() != 0; },
        [](const RankOrder& order) {
          return std::ranges::is_sorted(order) && order.back() + 1 == std::ssize(order);
        },
        [](const RankOrder& order) { return std::ranges::min(order) < 4 && std::ranges::max(order) >= 4; }};
    for (const std::string& hosts : std::vector<std::string>{"aaaab", "aaaabbbb"}) {
      for (std::size_t which = 0; which < flaws.size(); ++which) {
        for (const RankOrder& group : {RankOrder{}, {0, 1, 2}, {1, 2, 3, 4}, {4, 0}, {0, 1, 2, 3, 4}}) {
          const Inquired result = inquire(hosts, flaws[which], group);
          INFO("fault ", which, " on ", hosts, ": ", result.text);
          CHECK(result.culprits.empty());
        }
      }
    }
  }

  TEST_CASE("nor does one of groups on so many hosts, and it names no link") {
    for (const std::string& hosts : std::vector<std::string>{"aabbc", "aabc", "aabbcc", "aaabcd"}) {
      const auto spans_all = [&](const RankOrder& order) {
        return std::ranges::all_of(hosts, [&](char host) {
          return std::ranges::any_of(order,
                                     [&](int rank) { return hosts[static_cast<std::size_t>(rank)] == host; });
        });
      };
      const Inquired result = inquire(hosts, spans_all);
      INFO(hosts, ": ", result.text);
      CHECK(result.culprits.empty());
      CHECK(result.link.empty());
    }
  }

  TEST_CASE("a bad rank is convicted though it is the first, or alone on its host") {
    CHECK(inquire("aaaa", [](const RankOrder& order) { return place_in(order, 0); }).culprits == Ranks{0});
    for (const std::string& hosts : std::vector<std::string>{"aabcc", "abcde"})
      CHECK(inquire(hosts, bad_relay(2)).culprits == Ranks{2});
  }

  TEST_CASE("a fault that strikes any group by chance convicts none") {
    std::mt19937_64 random{2};
    for (std::uint64_t round = 0; round < 3000; ++round) {
      const auto flaw = [&](const RankOrder&) { return random() % (10 + round % 300) == 0; };
      REQUIRE(inquire(std::string(3 + round % 6, 'a'), flaw).culprits.empty());
    }
  }

  TEST_CASE("it says so when a fault will not repeat, or the time runs out") {
    CHECK(inquire("aaaa", [](const RankOrder&) { return 0; }).text == Has{"did not show again in 50 runs"});
    const Inquired hurried = inquire("aaaaaaaa", bad_relay(3), {}, 12);
    CHECK(hurried.text == Has{"time ran out"});
    CHECK(hurried.culprits.empty());
  }
}

}  // namespace
}  // namespace dtest::testing
