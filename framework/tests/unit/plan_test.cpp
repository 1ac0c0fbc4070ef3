#include "plan/plan.hpp"

#include <random>
#include <set>

#include "plan/cover.hpp"
#include "plan/schedule.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

using Ids = std::vector<std::string>;

Ids ids_for(const Selection& selection, int ranks = 4) {
  std::vector<Test> tests{{.name = "plain", .file = "dir/all_reduce.cpp", .min_ranks = 2},
                          {.name = "swept", .file = "all_reduce.cpp"},
                          {.suite = "other", .name = "odd *name\n"},
                          {.suite = "other", .name = "odd *name\n"}};
  tests[1].sweep = [](const Scope&) {
    return (dtypes(Dtype::int8, Dtype::float16) * counts(5) * group_sizes(1, 4)).products;
  };
  name_tests(tests);
  Ids ids;
  for (const Case& planned :
       make_plan(tests, selection, {Level::standard, ranks, {}, {"blocking", "nonblocking"}})) {
    ids.push_back(planned.id + (planned.skip_reason.empty() ? "" : " SKIP " + planned.skip_reason));
  }
  return ids;
}

std::string plan_refusal(const Selection& selection) {
  return refusal([&] { ids_for(selection); });
}

TEST_SUITE("plan") {
  TEST_CASE("a covering has every plain combination and every pair") {
    std::mt19937 random{1};
    for (int round = 0; round < 300; ++round) {
      std::vector<Dimension> dimensions(1 + random() % 5);
      std::size_t combinations = 1;
      for (Dimension& dimension : dimensions) {
        dimension = {1 + random() % 6, random() % 2 == 0};
        if (!dimension.spread) combinations *= dimension.size;
      }
      const auto rows = cover(dimensions);
      std::set<std::vector<std::size_t>> plain;
      for (auto row : rows) {
        for (std::size_t a = 0; a < row.size(); ++a) row[a] *= dimensions[a].spread ? 0U : 1U;
        plain.insert(row);
      }
      REQUIRE(plain.size() == combinations);
      for (std::size_t a = 0; a < dimensions.size(); ++a) {
        for (std::size_t b = 0; b <= a; ++b) {
          std::set<std::pair<std::size_t, std::size_t>> pairs;
          for (const auto& row : rows) pairs.insert({row[a], row[b]});
          REQUIRE(pairs.size() == dimensions[a].size * (a == b ? 1 : dimensions[b].size));
        }
      }
    }
  }

  TEST_CASE("ids name what is off its default, and are unique") {
    CHECK((ids_for({}) == Ids{"all_reduce/plain", "all_reduce/swept/dtype=int8,count=5,ranks=4",
                              "all_reduce/swept/dtype=float16,count=5,ranks=4",
                              "all_reduce/swept/dtype=int8,count=5,ranks=1",
                              "all_reduce/swept/dtype=float16,count=5,ranks=1", "other/odd *name\\x0a",
                              "other/odd *name\\x0a (2)"}));
    CHECK(ids_for({{"AllReduce"}}, 1).front() == "all_reduce/plain SKIP needs at least 2 ranks");
  }

  TEST_CASE("an option replaces its axis") {
    CHECK(
        (ids_for({{"allreduce"},
                  {},
                  {{"dtype", {"half"}}, {"count", {"4K"}}, {"ranks", {"3"}}, {"mode", {"non-blocking"}}}}) ==
         Ids{"all_reduce/swept/dtype=float16,count=4096,ranks=3,mode=nonblocking"}));
  }

  TEST_CASE("every test has a group size") {
    CHECK((ids_for({{}, {"plain"}, {{"ranks", {"3"}}}}) == Ids{"all_reduce/plain/ranks=3"}));
  }

  TEST_CASE("a whole id builds a case that the sweep lacks, under its usual name") {
    CHECK((ids_for({{}, {"all_reduce/swept/count=1K,dtype=bf16"}}) ==
           Ids{"all_reduce/swept/dtype=bfloat16,count=1024,ranks=4"}));
    for (const std::string& id : ids_for({{"allreduce"}})) CHECK((ids_for({{}, {id}}) == Ids{id}));
    CHECK(ids_for({{}, {"*int8*", "plain"}}).size() == 3);
  }

  TEST_CASE("a test's own value of an axis of the runner has to fit the job") {
    const auto with = [](const char* name, int value) {
      std::vector<Test> tests{{.suite = "s", .name = "t"}};
      tests[0].sweep = [=](const Scope&) { return detail::make_axis(name, std::vector{value}).products; };
      return refusal([&] { make_plan(tests, {}, {Level::standard, 4, {}, {"blocking", "nonblocking"}}); });
    };
    CHECK(with("ranks", 4) == "accepted");
    CHECK(with("ranks", 5) == Has{"ranks of s/t has the value 5, and this job allows 1 to 4"});
    CHECK(with("ranks", 0) == Has{"allows 1 to 4"});
    CHECK(with("mode", 1) == "accepted");
    CHECK(with("mode", 2) == Has{"allows 0 to 1"});
    CHECK(with("proto", -1) == Has{"allows 0 to 0"});
    CHECK(with("other", -1) == "accepted");
  }

  TEST_CASE("an exclusion names a suite, a test or ids") {
    CHECK((ids_for({.excluded = {"Other", "plain", "*int8*", "*ranks=1"}}) ==
           Ids{"all_reduce/swept/dtype=float16,count=5,ranks=4"}));
    CHECK(plan_refusal({.excluded = {"nothing"}}) == Has{"'nothing' matches none"});
    CHECK(plan_refusal({.excluded = {"*"}}) == Has{"leaves no case"});
  }

  TEST_CASE("a duration goes to the largest group, however many cases the others have") {
    std::vector<int> ranks(100, 2);
    ranks[10] = ranks[50] = 8;
    ranks[70] = 0;
    const auto seconds_by_ranks = [&](std::size_t first) {
      Schedule schedule{ranks, first, 100};
      std::map<int, double> seconds;
      for (std::size_t index = first; index < ranks.size(); ++index) {
        const auto time = schedule.allow(index);
        schedule.spend(index, time);
        seconds[ranks[index]] += std::chrono::duration<double>{time}.count();
      }
      CHECK_FALSE(schedule.shortfall().has_value());
      return seconds;
    };
    CHECK(seconds_by_ranks(0)[8] == doctest::Approx(95));
    CHECK(seconds_by_ranks(0)[2] == doctest::Approx(5));
    CHECK(seconds_by_ranks(20)[8] == doctest::Approx(47.5));
  }

  TEST_CASE("a choice that has no effect is refused") {
    CHECK(plan_refusal({{"allreduse"}}) == Has{"did you mean 'all_reduce'"});
    CHECK(plan_refusal({{}, {"plain", "*nothing*"}}) == Has{"'*nothing*' matches no case"});
    CHECK(plan_refusal({{}, {"all_reduce/swept/dtype=int8"}}) == Has{"has to give count="});
    CHECK(plan_refusal({{"other"}, {}, {{"dtype", {"int8"}}}}) == Has{"no case is left with --dtype"});
    CHECK(plan_refusal({{}, {}, {{"ranks", {"5"}}}}) == Has{"--ranks: a group of 5 is not possible"});
  }
}

}  // namespace
}  // namespace dtest::testing
