#include <random>

#include <doctest/doctest.h>

#include "commands/bench/cases.hpp"
#include "commands/bench/rounds.hpp"
#include "commands/bench/sampler.hpp"
#include "report/figures.hpp"
#include "report/journal.hpp"
#include "report/merge.hpp"

using namespace dtest;
using Numbers = std::vector<double>;

namespace {

Outcome timed(Numbers samples) {
  return {.status = Status::passed,
          .timing = std::make_shared<Timing>(Timing{.bytes = 4000, .launches = {std::move(samples)}})};
}

Run launch_of(const std::vector<Outcome>& outcomes) {
  Run run{.tests = {{"s", "bench"}}, .state = Run::State::complete};
  for (const Outcome& outcome : outcomes)
    run.cases.push_back({"s/bench/count=" + std::to_string(run.cases.size()), 0, outcome});
  return run;
}

}  // namespace

TEST_SUITE("bench") {
  TEST_CASE("a trial's time is taken across the ranks of that trial") {
    const std::vector<Numbers> by_rank{{1, 9, 2}, {4, 3, 5}, {1, 3, 2}};
    const auto samples = [&](bench::Average average) {
      Timing timing;
      bench::combine_ranks(by_rank, average, timing);
      CHECK(std::tuple{timing.fastest_rank_us, timing.slowest_rank_us, timing.slowest_rank} ==
            std::tuple{2.0, 4.0, 1});
      return timing.launches.at(0);
    };
    CHECK(samples(bench::Average::slowest) == Numbers{4, 9, 5});
    CHECK(samples(bench::Average::fastest) == Numbers{1, 3, 2});
    CHECK(samples(bench::Average::mean) == Numbers{2, 5, 3});
    CHECK(samples(bench::Average::rank_zero) == Numbers{1, 9, 2});
  }

  TEST_CASE("on a GPU the buffers outgrow its cache, in a bounded amount of memory") {
    const bench::Target target{.collective = Collective::all_reduce};
    for (u64 bytes = 4; bytes <= u64{4} << 30; bytes *= 2) {
      for (const u64 grouped : {0U, 3U, 100U}) {
        CAPTURE(bytes);
        CAPTURE(grouped);
        const bench::Point point{.call = AllReduce{Dtype::float32, Op::sum, bytes / 4}, .issue = {grouped}};
        const u64 shifted = bench::buffer_sets(point, {}, true) * std::max<u64>(grouped, 1) * 2 * bytes;
        if (bytes >= 2 << 20) CHECK(shifted >= 250 << 20);
        CHECK(bench::memory_for(target, point, {}, true) - bench::memory_for(target, point, {}, false) <=
              288 << 20);
        CHECK(bench::buffer_sets(point, {}, false) == 1);
      }
    }
  }

  TEST_CASE("the interval holds the true median 19 times in 20, and is no wider than that needs") {
    std::mt19937_64 random{7};
    std::lognormal_distribution<double> skewed;  // Its median is 1.
    for (const std::size_t size : {6U, 10U, 20U, 100U}) {
      int hits = 0;
      for (int draw = 0; draw < 2000; ++draw) {
        Numbers sample(size);
        for (double& value : sample) value = skewed(random);
        const auto [low, high] = stats::median_interval(sample);
        hits += low <= 1 && 1 <= high ? 1 : 0;
      }
      CAPTURE(size);
      CHECK(hits >= 1880);
      CHECK(hits <= 1975);
    }
  }

  TEST_CASE("rounds keep every sample, and one wrong launch leaves a case without figures") {
    const Outcome wrong{.status = Status::failed, .failures = {{Kind::wrong_data}}};
    Run cut = launch_of({timed({70, 80, 90}), {}});
    cut.state = Run::State::cut_short;
    const Run merged = bench::merge_rounds(
        {launch_of({timed({1, 2, 3}), timed({1})}), launch_of({timed({4, 4, 4}), wrong}), cut});
    const Run whole = journal::replay(whole_journal(merged)).run;
    const Figures figures = figures_of(whole.cases[0].outcome).value();
    CHECK(figures.median_us == 4);
    CHECK(figures.algbw == 1);
    CHECK(figures.p99_us == doctest::Approx(89.2));
    CHECK_FALSE(figures.interval_us.has_value());
    CHECK_FALSE(figures_of(whole.cases[1].outcome).has_value());
    CHECK(whole.cases[1].outcome.failures.at(0).message == "\nfailed in 1 of 2 launches");
    CHECK(exit_code_of(whole) == exit_code::cut_short);
  }
}
