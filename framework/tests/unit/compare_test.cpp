#include "compare/compare.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include "compare/log_cases.hpp"
#include "compare/log_text.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "report/files.hpp"
#include "stats/holm.hpp"
#include "stats/mann_whitney.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

using Sample = std::vector<double>;
using Ids = std::vector<std::string>;

auto about(double value, double tolerance = 1e-9) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

Sample steps(std::size_t size, double first, double step = 0.01) {
  Sample sample(size);
  for (std::size_t i = 0; i < size; ++i) sample[i] = first + step * static_cast<double>(i);
  return sample;
}

Side side_with(const std::vector<Sample>& cases) {
  Side side{"side"};
  for (const Sample& launches : cases)
    side.series(fmt::format("s/bench/count={}", side.cases.size())).launches = launches;
  return side;
}

/// `cases` cases that stay the same, but for the first, whose time is multiplied by `factor`.
Comparison with_one_changed(std::size_t cases, std::size_t launches, double factor,
                            const CompareOptions& options = {}) {
  std::vector<Sample> times(cases, steps(launches, 100));
  const Side before = side_with(times);
  for (double& time : times[0]) time *= factor;
  return compare(before, side_with(times), options);
}

/// By trying every way to split the values.
stats::Tails by_enumeration(const Sample& first, const Sample& second) {
  Sample all = second;
  all.insert(all.end(), first.begin(), first.end());
  const auto u_of = [&](unsigned chosen) {
    double u = 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (std::size_t j = 0; j < all.size(); ++j) {
        if ((chosen >> i & 1U) > (chosen >> j & 1U)) u += all[i] > all[j] ? 1 : all[i] == all[j] ? 0.5 : 0;
      }
    }
    return u;
  };
  const double seen = u_of((1U << second.size()) - 1);
  double splits = 0;
  stats::Tails tails{0, 0};
  for (unsigned chosen = 0; chosen < 1U << all.size(); ++chosen) {
    if (static_cast<std::size_t>(std::popcount(chosen)) != second.size()) continue;
    const double u = u_of(chosen);
    ++splits;
    tails.greater += u >= seen ? 1 : 0;
    tails.less += u <= seen ? 1 : 0;
  }
  return {tails.greater / splits, tails.less / splits};
}

/// For each case, the median of each recorded launch.
std::vector<Sample> recorded_launches(const std::string& name) {
  const std::string text = read_file(DTEST_TEST_DATA "/launches-" + name + ".txt");
  std::vector<Sample> cases;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    const auto words = words_of(line);
    cases.resize(words.size());
    for (std::size_t i = 0; i < words.size(); ++i) cases[i].push_back(number_in(words[i]).value());
  }
  return cases;
}

struct Rates {
  double false_alarms = 0;
  double detections = 0;
  double doubts = 0;  ///< The planted fault passes, but is marked.
};

/// docs/compare.md has these figures.
Rates shown(const std::string& what, const Rates& rates) {
  MESSAGE(fmt::format("{}: false alarms {:.1f}%, caught {:.1f}%, in doubt {:.1f}%", what,
                      100 * rates.false_alarms, 100 * rates.detections, 100 * rates.doubts));
  return rates;
}

/// `draw` gives the cases' times for both sides. The planted fault doubles the time of one case.
template <class Draw>
Rates rates_of(std::size_t draws, Draw draw) {
  Rates rates;
  const double share = 1 / static_cast<double>(draws);
  for (std::size_t number = 0; number < draws; ++number) {
    auto [before, now] = draw();
    const Side old_side = side_with(before);
    if (exit_code_of(compare(old_side, side_with(now), {})) != 0) rates.false_alarms += share;
    const std::size_t slow = number % now.size();
    for (double& time : now[slow]) time *= 2;
    const ComparedCase planted = compare(old_side, side_with(now), {}).cases[slow];
    if (planted.change == Change::slower) rates.detections += share;
    if (planted.unsettled) rates.doubts += share;
  }
  return rates;
}

/// Whole launches are drawn, without replacement, so that the cases of one launch keep their common luck.
Rates resampled_rates(const std::string& name, std::size_t launches, std::size_t draws) {
  const std::vector<Sample> recorded = recorded_launches(name);
  std::vector<std::size_t> order(recorded.at(0).size());
  REQUIRE(order.size() >= 2 * launches);
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::mt19937 random{7};
  return rates_of(draws, [&] {
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random() % i]);
    std::array<std::vector<Sample>, 2> sides{std::vector<Sample>(recorded.size()),
                                             std::vector<Sample>(recorded.size())};
    for (std::size_t index = 0; index < recorded.size(); ++index) {
      for (std::size_t i = 0; i < 2 * launches; ++i)
        sides.at(i % 2)[index].push_back(recorded[index][order[i]]);
    }
    return sides;
  });
}

/// Each time is anywhere within 20% of the true one.
Rates noisy_rates(std::size_t launches, std::size_t cases, std::size_t draws) {
  std::mt19937 random{11};
  return rates_of(draws, [&] {
    std::array<std::vector<Sample>, 2> sides;
    for (auto& side : sides) {
      side.assign(cases, Sample(launches));
      for (Sample& times : side) {
        for (double& time : times) time = 80 + 40 * std::ldexp(static_cast<double>(random()), -32);
      }
    }
    return sides;
  });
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

const std::string preamble =
    "# nThread 1 nGpus 1 minBytes 8 maxBytes 4096 step: 2(factor) warmup iters: 1 iters: 20 agg iters: 1 "
    "validation: 1 graph: 0 unalign: 0\n"
    "#  Rank  0 Group  0 Pid     11 on     3f9a01 device  0 [0000:07:00] NVIDIA A100\n"
    "#  Rank  1 Group  0 Pid     12 on      node2 device  0 [0000:07:00] NVIDIA A100\n";
const std::string header =
    "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n";
const std::string footer = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.1\n";
const std::string sum_row = "  4096  1024  float  sum  -1  45.50  0.09  0.09  0  44.25  0.09  0.09  0\n";

std::string log_with(const std::string& rows) { return preamble + header + rows + footer; }

Side read_log(const std::string& text, const std::string& name = "out.log", const LogHints& hints = {}) {
  return side_of_log(decoded(text), name, hints).value();
}

/// "id time time; id time", and any problems.
std::string contents(const Side& side) {
  std::string text;
  for (const Series& series : side.cases) {
    text += (text.empty() ? "" : "; ") + series.id;
    for (const double time : series.launches) text += fmt::format(" {}", time);
    if (series.failure) text += " failed";
  }
  for (const std::string& problem : side.problems) text += "; " + problem;
  return text;
}

const std::string sum_cases =
    "allreduce/bench/dtype=float32,op=sum,count=1024,ranks=2 45.5; "
    "allreduce/bench/dtype=float32,op=sum,count=1024,ranks=2,layout=inplace 44.25";

std::string with_prefix(const std::string& prefix, const std::string& text) {
  return prefix + indented(text, prefix);
}

}  // namespace

TEST_SUITE_BEGIN("compare");

TEST_CASE("Mann-Whitney's p is that of all splits, with and without ties") {
  std::mt19937 random{3};
  stats::MannWhitney statistics;
  for (int round = 0; round < 150; ++round) {
    const unsigned values = round % 2 == 0 ? 4 : 1000;
    Sample first(1 + random() % 6);
    Sample second(1 + random() % 6);
    for (Sample* sample : {&first, &second}) {
      for (double& value : *sample) value = static_cast<double>(random() % values);
    }
    const stats::Tails expected = by_enumeration(first, second);
    const stats::Tails found = statistics.test(first, second);
    CHECK(found.greater == about(expected.greater));
    CHECK(found.less == about(expected.less));
  }
}

TEST_CASE("large samples take the normal approximation") {
  stats::MannWhitney statistics;
  // U is 1,072 of 1,600, and its deviation the root of 40 * 40 * 81 / 12.
  const stats::Tails tails = statistics.test(steps(40, 0, 1), steps(40, 7.5, 1));
  CHECK(tails.greater == about(std::erfc(271.5 / std::sqrt(2 * 10800.0)) / 2));
  CHECK(tails.less > 0.99);
  CHECK(statistics.test(Sample(40, 1), Sample(40, 1)).greater == 1);
}

TEST_CASE("the ratio's interval holds the factors that the test does not reject") {
  stats::MannWhitney statistics;
  std::mt19937 random{5};
  for (const std::size_t size : {4U, 7U, 10U, 40U}) {
    Sample first(size);
    Sample second(size + 1);
    for (double& value : first) value = 1e6 + static_cast<double>(random() % 500'000);
    for (double& value : second) value = 2e6 + static_cast<double>(random() % 900'000);
    const auto tails_at = [&](double factor) {
      Sample scaled = first;
      for (double& value : scaled) value *= factor;
      return statistics.test(scaled, second);
    };
    const auto [low, high] = statistics.ratio(first, second).interval.value();
    CHECK(tails_at(low * (1 - 1e-10)).greater <= 0.025);
    CHECK(tails_at(low * (1 + 1e-10)).greater > 0.025);
    CHECK(tails_at(high * (1 + 1e-10)).less <= 0.025);
    CHECK(tails_at(high * (1 - 1e-10)).less > 0.025);
  }
  CHECK(!statistics.ratio({1, 2, 3}, {4, 5, 6}).interval);
  CHECK(statistics.ratio({10, 10, 10}, {20, 20, 9000}).estimate == about(2));
}

TEST_CASE("Holm's adjustment steps down, and never reorders") {
  CHECK(stats::holm({0.5, 0.015625, 0.125, 0.140625}) == Sample{0.5, 0.0625, 0.375, 0.375});
  CHECK(stats::holm({0.75, 0.875}) == Sample{1, 1});
}

TEST_CASE("the threshold decides exactly where the test could convict no case") {
  for (const auto& [launches, most] : {std::pair{5U, 2U}, {6U, 9U}, {7U, 34U}, {8U, 128U}, {10U, 1847U}}) {
    const Comparison within = with_one_changed(most, launches, 1.2);
    CHECK(within.tested == most);
    CHECK(within.count(Change::slower) == 1);
    const Comparison beyond = with_one_changed(most + 1, launches, 2);
    CHECK(beyond.by_threshold == most + 1);
    CHECK(beyond.count(Change::slower) == 1);
    CHECK(method_of(beyond) == Has{fmt::format("50% more time is slower ({} rounds", launches + 1)});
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
  CHECK(with_one_changed(3, 1, 1.06, {.threshold = 0.05}).cases[0].change == Change::slower);
  CHECK(with_one_changed(3, 1, 1.9, {.min_effect = 1}).cases[0].change == Change::same);
}

TEST_CASE("each case is judged as its own launches allow") {
  const Comparison mixed =
      compare(side_with({steps(10, 100), {100}}), side_with({steps(10, 120), {120}}), {});
  CHECK(mixed.cases[0].change == Change::slower);
  CHECK(mixed.cases[1].change == Change::same);
  CHECK(method_of(mixed) == Has{"in 1 case there are too few launches"});
}

// Both were recorded under load: a case's launches differ up to fourfold on one rank, and 67-fold on two.
TEST_CASE("rates on resamples of recorded launches") {
  for (const auto& [name, least_detections] :
       {std::pair{"1-rank", 0.5}, {"2-ranks", 0.25}, {"2-ranks-idle", 0.95}}) {
    const Rates ten = shown(fmt::format("{}, 10 launches", name), resampled_rates(name, 10, 1200));
    CHECK(ten.false_alarms <= 0.01);
    CHECK(ten.detections >= least_detections);
    CHECK(ten.detections + ten.doubts >= 0.9);
    CHECK(shown(fmt::format("{}, 1 launch", name), resampled_rates(name, 1, 1200)).detections >= 0.5);
  }
}

TEST_CASE("rates with 20% of noise") {
  const Rates ten = shown("10 launches", noisy_rates(10, 20, 400));
  CHECK(ten.false_alarms <= 0.01);
  CHECK(ten.detections >= 0.99);
  const Rates one = shown("1 launch", noisy_rates(1, 20, 1000));
  CHECK(one.false_alarms <= 0.01);
  CHECK(one.detections >= 0.9);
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
  CHECK(contents(read_log(log_with(sum_row + sum_row + sum_row))) == sum_cases);
  CHECK(read_log(log_with(sum_row) + log_with(sum_row)).launches() == 2);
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

TEST_CASE("rows get the ids of dtest bench") {
  const auto first_id = [](const std::string& program, const std::string& start) {
    const Side side =
        read_log("# Collective test starting: " + program + "\n" + log_with(start + " 4 1 1 0 5 1 1 0\n"));
    return fmt::format("{} of {}", side.cases.at(0).id, side.cases.size());
  };
  CHECK(first_id("all_gather_perf", "64 16 half none -1") ==
        "allgather/bench/dtype=float16,count=16,ranks=2 of 2");
  CHECK(first_id("reduce_scatter_perf_mpi", "64 32 f8e4m3 mulsum -1") ==
        "reducescatter/bench/dtype=float8_e4m3,op=premulsum,count=32,ranks=2 of 2");
  CHECK(first_id("reduce_perf", "64 8 double max 1") ==
        "reduce/bench/dtype=float64,op=max,count=8,root=1,ranks=2 of 2");
  CHECK(first_id("scatter_perf", "64 8 int32 none 0") ==
        "scatter/bench/dtype=int32,count=8,root=0,ranks=2 of 2");
  CHECK(first_id("alltoall_perf", "64 8 float -1") == "alltoall/bench/dtype=float32,count=8,ranks=2 of 1");
  CHECK(first_id("sendrecv_perf", "64 16 float sum -1") ==
        "sendrecv/bench/dtype=float32,count=16,shift=1,ranks=2 of 1");

  std::string text =
      "# Blocking Enabled: wait after each inner iteration (-m), no barrier\n" + log_with(sum_row);
  boost::replace_all(text, "1 validation: 1 graph: 0 unalign: 0", "4 validation: 1 graph: 3 unalign: 1");
  CHECK(contents(read_log(text)) == Has{"ranks=2,layout=send+1:recv+1,grouped=4,graph=3,sync=2 45.5"});
  CHECK(contents(read_log(text)) == Has{"ranks=2,layout=inplace+1,grouped=4,graph=3,sync=2 44.25"});
  CHECK(contents(read_log(boost::replace_all_copy(log_with(sum_row), " time ", " cputime "))) ==
        Has{",clock=cpu 45.5"});
  CHECK(contents(read_log(log_with("0 0 float sum -1 5 0 0 0 5 0 0 0\n" + sum_row))) == sum_cases);
  // NCCL_TESTS_SPLIT
  CHECK(contents(read_log(preamble + "#  Rank  2 Group  1 Pid 13 on node3 device  0 [0x07] A100\n" + header +
                          sum_row + footer)) == sum_cases);
}

TEST_CASE("a log that names no collective is placed by what it does show") {
  const auto suite = [](const std::string& text, const std::string& name = "out.log",
                        const LogHints& hints = {}) {
    return std::string{split(read_log(text, name, hints).cases.at(0).id, '/')[0]};
  };
  CHECK(suite(log_with("64 16 float sum -1 4 1 1 0 5 1 1 N/A\n")) == "sendrecv");
  CHECK(suite(log_with("64 8 float sum -1 4 2 1 0 5 2 1 0\n")) == "reducescatter");
  CHECK(suite(log_with("64 8 float none -1 4 2 1 0 5 2 1 0\n")) == "allgather");
  CHECK(suite(log_with("64 8 float none -1 4 2 1 0 5 2 1 N/A\n")) == "alltoall");
  CHECK(suite(log_with("64 16 float none 0 4 1 1 0 5 1 1 0\n"), "gathered.log") == "broadcast");
  const std::string rooted = log_with("64 8 float none 0 4 2 1 0 5 2 1 0\n");
  CHECK(refusal([&] { suite(rooted); }) == Has{"(scatter or gather)"});
  CHECK(suite(rooted, "Gather-2.log") == "gather");
  CHECK(suite(rooted, "scatter/2.log") == "scatter");
  CHECK(suite("+ mpirun ./scatter_perf -b 64\n" + rooted) == "scatter");
  CHECK(refusal([&] { suite("./gather_perf; ./scatter_perf\n" + rooted); }) == Has{"--collective"});
  CHECK(suite(rooted, "out.log", {"gather"}) == "gather");
  CHECK(refusal([&] { suite(rooted, "out.log", {"allreduce"}); }) ==
        Has{"not those of --collective allreduce"});

  CHECK(refusal([] { read_log(header + sum_row + footer); }) == Has{"--ranks N"});
  CHECK(contents(read_log(header + sum_row + footer, "out.log", {.ranks = 2})) == sum_cases);
}

TEST_CASE("older and wider tables are read by their header") {
  CHECK(contents(read_log(
            preamble + "# size count type redop time algbw busbw error time algbw busbw error\n" +
            "4096 1024 float sum 45.50 0.09 0.09 2e-07 44.25 0.09 0.09 1e+00\n" + footer)) == sum_cases);
  CHECK(contents(read_log(preamble + "# size count type time algbw busbw error time algbw busbw error\n" +
                          "64 8 float 1.2e+07 2 1 0e+00 7 2 1 0e+00\n" + footer)) ==
        Has{"allgather/bench/dtype=float32,count=8,ranks=2 12000000;"});
  CHECK(contents(read_log(
            preamble +
            "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw "
            "busbw #wrong i_min i_max i_p99 i_cv% timestamp\n"
            "4096 1024 float sum -1 45.5 1 1 0 7 8 9 3 44.25 1 1 0 7 8 9 3 2026-01-02 03:04:05\n" +
            footer)) == sum_cases);
  CHECK(refusal([] { read_log("# bytes N type op time algbw busbw res time algbw busbw res\n"); }) ==
        Has{"since 2019"});
}

TEST_CASE("a log means the same however it was saved") {
  const std::string start = "  4096  1024  float  sum  -1";
  const std::string first = "  45.50  0.09  0.09  0";
  const std::string second = "  44.25  0.09  0.09  0\n";
  const std::string message = ":11:12 [0] NCCL INFO Channel 00 : 0 1 2 3\n";
  const Ids rows{sum_row,
                 "node2" + message + sum_row,
                 " 0 1 2 3 4 5 6 7 8\n" + sum_row,
                 "  4096" + std::string(1, '\0') + sum_row.substr(6) + std::string(1, '\0') + "\n",
                 start + "3f9a01" + message + "node2" + message + first + "3f9a01" + message + second,
                 start + "77other" + message + first + "1e5" + message + second,
                 start + "[2026-01-02 03:04:05] node2" + message + first + second,
                 start + "\n\nnode2:11:12 [0] net.cc:5 NCCL WARN slow 1 2 3 4\n" + first + second,
                 start + "NCCL version 2.28.3+cuda13.0\n" + first + second,
                 start + "[1,0]<stdout>:" + first + "[1,1]<stdout>:node2" + message + second,
                 "\x1b[32m" + start + "\x1b[0m" + first + "\x1b[1;31m" + second};
  for (const std::string& row : rows) {
    for (const char* prefix :
         {"", "[1,0]<stdout>:", "[prterun-a-1@1,0]<stdout>: ", "0: ", " 12:", "[03:04:05] ",
          "2026-01-02T03:04:05.1234567Z ", "job\tstep 2\t2026-01-02T03:04:05Z 01O ", "1767323045.123 ",
          "Jan 2 03:04:05 7 8 runner: ", "\x1b_bk;t=1767323045\a", "> "}) {
      const std::string text = with_prefix(prefix, log_with(row));
      CAPTURE(text);
      CHECK(contents(read_log(text)) == sum_cases);
    }
  }
  const std::string windows = boost::replace_all_copy(log_with(sum_row), "\n", "\r\n");
  std::string little;
  for (const char c : windows) little += {c, '\0'};
  const std::string big = '\0' + little.substr(0, little.size() - 1);
  for (const std::string& bytes :
       {windows, "\xef\xbb\xbf" + windows, little, big, "\xff\xfe" + little, "\xfe\xff" + big})
    CHECK(contents(read_log(bytes)) == sum_cases);
}

TEST_CASE("a log's failures are kept") {
  CHECK(contents(read_log(log_with("4096 1024 float sum -1 45.5 1 1 0 44 1 1 1e+06\n"))) ==
        Has{"inplace failed"});
  CHECK(contents(read_log(log_with("4096 1024 float sum -1 N/A N/A N/A 3 44 1 1 0\n"))) ==
        Has{"ranks=2 failed"});
  CHECK(contents(read_log(log_with(sum_row + "8 2 float sum -1 N/A N/A N/A N/A 4 1 1 0\n"))) ==
        Has{"count=2,ranks=2 failed"});
  CHECK(read_log(log_with("8 2 float sum -1 N/A N/A N/A N/A 4 1 1 0\n"), "all_reduce").cases.size() == 1);
  CHECK(contents(read_log(preamble + header + sum_row + "# Out of bounds values : 2 FAILED\n")) ==
        Has{"wrong results"});
  CHECK(contents(read_log(preamble + header + sum_row +
                          "8 2 float sum -1node2: Test NCCL failure common.cu:9\n")) ==
        Has{"line 6: 8 2 float sum -1node2: Test NCCL failure"});
  CHECK(contents(read_log(preamble + log_with(sum_row))) == Has{"line 1: the launch was cut short"});
  CHECK(contents(read_log(log_with(sum_row) + "+ grep -q 'Test failure' out\n")) == sum_cases);
  CHECK(refusal([] { read_log(log_with("4096 1024 float sum -1 45,50 0,09 0,09 0 44,25 0,09 0,09 0\n")); }) ==
        Has{"out.log, line 5: the row has 0 figures"});
  CHECK(refusal([] { read_log(log_with("4096 1024 float4 sum -1 4 1 1 0 4 1 1 0\n")); }) == Has{"float4"});
  CHECK(refusal([] { read_log(log_with(sum_row.substr(14))); }) == Has{"line 5: there are a row's figures"});
}

TEST_CASE("no part of a log passes for the whole, and no damage does more than get it refused") {
  const std::string whole = log_with(sum_row + "8192 2048 float sum -1 50.5 1 1 0 51.5 1 1 0\n");
  const Side old_side = read_log(whole);
  const auto code_of = [&](const std::string& text) {
    try {
      const std::optional<Side> side = side_of_log(text, "out.log");
      return side ? exit_code_of(compare(old_side, *side, {})) : 2;
    } catch (const UsageError&) {
      return 2;
    }
  };
  for (std::size_t size = 0; size < whole.find(" OK"); ++size) {
    CAPTURE(size);
    CHECK(code_of(whole.substr(0, size)) != 0);
  }
  std::mt19937 random{13};
  const Ids splinters{"\n",         " ",     "0",   "-", "\x1b[", "\x1b", "N/A", ":1:1 [0] NCCL INFO ",
                      "]<stdout>:", "1e999", header};
  for (int round = 0; round < 1500; ++round) {
    std::string text = whole;
    for (int edit = 0; edit < 3; ++edit) {
      const std::size_t at = random() % text.size();
      const std::size_t length = random() % 6;
      text.replace(at, length, splinters[random() % splinters.size()]);
    }
    CHECK_NOTHROW(code_of(text));
  }
}

TEST_SUITE_END();

}  // namespace dtest::testing
