#include "compare_support.hpp"
#include "core/timing.hpp"

namespace dtest::testing {
namespace {

/// `cases` cases that stay the same, but for the first, whose time is multiplied by `factor`.
Comparison with_one_changed(std::size_t cases, std::size_t launches, double factor,
                            const CompareOptions& options = {}) {
  std::vector<Sample> times(cases, steps(launches, 100));
  const Side before = side_with(times);
  for (double& time : times[0]) time *= factor;
  return compare(before, side_with(times), options);
}

Run bench_run(const std::vector<std::pair<std::string, std::vector<Sample>>>& cases) {
  Run run{.tests = {{"s", "bench"}}, .state = Run::State::complete};
  run.info.command = "bench";
  for (const auto& [id, launches] : cases) {
    run.cases.push_back({id,
                         0,
                         {.status = Status::passed,
                          .timing = std::make_shared<Timing>(Timing{.bytes = 8, .launches = launches})}});
  }
  return run;
}

}  // namespace

TEST_SUITE_BEGIN("compare");

TEST_CASE("the threshold decides exactly where the test could convict no case") {
  for (const auto& [launches, most] : {std::pair{5U, 2U}, {6U, 9U}, {7U, 34U}, {8U, 128U}, {10U, 1847U}}) {
    const Comparison within = with_one_changed(most, launches, 1.2);
    CHECK(within.tested == most);
    CHECK(within.count(Change::slower) == 1);
    const Comparison beyond = with_one_changed(most + 1, launches, 2);
    CHECK(beyond.untested == most + 1);
    CHECK(beyond.count(Change::slower) == 1);
    CHECK(method_of(beyond) == Has{fmt::format("none passes with 50% more time ({} rounds", launches + 1)});
  }
}

TEST_CASE("a doubled time fails for any numbers of launches") {
  for (const std::size_t before : {1U, 2U, 4U, 10U, 31U, 1000U}) {
    for (const std::size_t now : {1U, 3U, 10U, 31U}) {
      const Side old_side = side_with({steps(before, 100), steps(before, 100)});
      CHECK(exit_code_of(compare(old_side, side_with({steps(now, 220), steps(now, 100)}), {})) == 1);
      CHECK(exit_code_of(compare(old_side, side_with({steps(now, 101), steps(now, 100)}), {})) == 0);
    }
  }
}

TEST_CASE("a change has to be both certain and large") {
  CHECK(with_one_changed(3, 10, 1.09).cases[0].change == Change::same);
  CHECK(with_one_changed(3, 10, 1.11).cases[0].change == Change::slower);
  CHECK(with_one_changed(3, 10, 1.09, {.min_effect = 0.05}).cases[0].change == Change::slower);
  CHECK(with_one_changed(3, 10, 1.11).cases[0].p.value() == about(3 / 184756.0));
  const Comparison faster = with_one_changed(2, 10, 0.25);
  CHECK(faster.cases[0].change == Change::faster);
  CHECK(faster.geomean.value() == about(0.5));
  CHECK(exit_code_of(faster) == 0);
  const Comparison noisy = compare(side_with({steps(10, 100, 30)}), side_with({steps(10, 140, 30)}), {});
  CHECK(noisy.cases[0].change == Change::same);
  CHECK(describe(noisy, false) == Has{"same?: 1 case"});
  CHECK(verdict_of(noisy) == Has{"1 in doubt"});

  CHECK(with_one_changed(3, 1, 1.49).cases[0].change == Change::same);
  CHECK(with_one_changed(3, 1, 1.5).cases[0].change == Change::slower);
  CHECK(with_one_changed(3, 1, 1.06, {.given_threshold = 0.05}).cases[0].change == Change::slower);
  CHECK(with_one_changed(3, 1, 1.9, {.min_effect = 1}).cases[0].change == Change::same);
  CompareOptions typed{.min_effect = 1};
  set_compare_option(typed, "threshold", "50%");
  CHECK(with_one_changed(3, 1, 1.9, typed).cases[0].change == Change::slower);
}

TEST_CASE("each case is judged as its own launches allow") {
  const Comparison mixed =
      compare(side_with({steps(10, 100), {100}}), side_with({steps(10, 120), {112}}), {});
  CHECK(mixed.cases[0].change == Change::slower);
  CHECK(mixed.cases[1].change == Change::same);
  CHECK(method_of(mixed) == Has{"in 1 case there are too few launches"});
}

TEST_CASE("options are read as people type them") {
  const auto effect = [](const char* text) {
    CompareOptions options;
    set_compare_option(options, "min-effect", text);
    return options.min_effect;
  };
  for (const char* text : {"25%", " 25 % ", "0.25", ".25", "+25%", "1.25x", "1.25X"})
    CHECK(effect(text) == about(0.25));
  CHECK(effect("0") == 0);
  CHECK(refusal([&] { effect("10"); }) == Has{"ambiguous"});
  for (const char* text : {"", "%", "-5%", "0,1", "nan", "inf%", "0.5x", "ten"})
    CHECK(refusal([&] { effect(text); }) == Has{"--min-effect takes"});
  CompareOptions options;
  for (const char* text : {"0", "0.99", "5", "1.1x"})
    CHECK(refusal([&] { set_compare_option(options, "alpha", text); }) == Has{"--alpha takes"});
  CHECK(refusal([&] { set_compare_option(options, "threshold", "0%"); }) == Has{"--threshold takes"});
}

TEST_CASE("a launch gives one median, and its cycles are no further launches") {
  const Run run = bench_run(
      {{"s/bench/count=2", {{1, 2, 90}, {10, 20, 30}}}, {"s/bench/count=2,cycle=1", {{3, 4}, {40, 50}}}});
  CHECK(contents(side_of(run, "run")) == "s/bench/count=2 3 30");
}

TEST_CASE("what is wrong with NEW never passes") {
  const Run good =
      bench_run({{"s/bench/count=1", {{5}}}, {"t/bench/count=1", {{5}}}, {"s/bench/count=2", {{5}}}});
  const auto code_of = [&](const Run& before, const Run& now) {
    const Comparison comparison = compare(side_of(before, "old"), side_of(now, "new"), {});
    CHECK(exit_code_of(as_run(comparison)) == exit_code_of(comparison));
    return exit_code_of(comparison);
  };
  CHECK(code_of(good, good) == 0);
  std::vector<Run> bad(5, good);
  bad[0].cases[2].outcome = {.status = Status::failed};
  bad[1].cases[2].outcome = {};
  bad[2].state = Run::State::cut_short;
  bad[3].incidents.push_back({"shutdown", {.status = Status::failed}});
  bad[4].cases.push_back({"s/bench/count=3", 0, {.status = Status::failed}});
  for (const Run& run : bad) {
    CHECK(code_of(good, run) == 1);
    CHECK(code_of(run, good) == 0);
  }
  Run fewer = good;
  fewer.cases[2].outcome = {.status = Status::skipped};
  CHECK(code_of(good, fewer) == 1);
  CHECK(code_of(fewer, good) == 0);
  CHECK(regressions(compare(side_of(good, "old"), side_of(fewer, "new"), {})).at(0).stage == "compare");

  const Run other = bench_run({{"s/bench/count=9", {{5}}}});
  CHECK(code_of(good, other) == 2);
  CHECK(regressions(compare(side_of(good, "old"), side_of(other, "new"), {})).at(0).stage == "compare");
  CHECK(refusal([] { side_of(bench_run({{"s/bench/count=1", {{-1}}}}), "new"); }) == Has{"impossible time"});

  // As --baseline sees its own run, and as it leaves it.
  Run judged = good;
  judged.state = Run::State::open;
  judged.incidents = regressions(with_one_changed(3, 1, 2));
  REQUIRE(judged.incidents.size() == 1);
  CHECK(judged.incidents[0].stage == "compare/s/bench/count=0");
  CHECK(judged.incidents[0].outcome.failures.at(0).kind == Kind::slow);
  CHECK(code_of(good, judged) == 0);
}

TEST_CASE("results from different hosts are no repeats of one launch") {
  const auto on = [](const std::string& host, double time) {
    Run run = bench_run({{"s/bench/count=1", {steps(1, time)}}});
    run.info.ranks = {{0, host}};
    return side_of(run, host);
  };
  Side before;
  Side now;
  for (int host = 0; host < 12; ++host) {
    before.add(on(std::to_string(host), 100 + host));
    now.add(on(std::to_string(host), host == 7 ? 900 : 100 + host));
  }
  CHECK(verdict_of(compare(before, now, {})) == Has{"; slower on 7."});
  CHECK(exit_code_of(compare(before, on("3", 103), {})) == 1);
  CHECK(exit_code_of(compare(before, on("another", 103), {})) == 0);
}

TEST_CASE("the ratio of many launches is the median of all pairs") {
  const Sample before = steps(41, 100, 0.7);
  const Sample now = steps(37, 90, 1.9);
  Sample ratios;
  for (const double below : before) {
    for (const double above : now) ratios.push_back(above / below);
  }
  CHECK(compare(side_with({before}), side_with({now}), {}).cases[0].ratio == about(stats::median(ratios)));
  // A list of these pairs would take 80 GB.
  const Comparison many =
      compare(side_with({steps(100'000, 100)}), side_with({steps(100'000, 200, 0.02)}), {});
  CHECK(many.cases[0].ratio == about(2));
}

TEST_SUITE_END();

}  // namespace dtest::testing
