// What a record costs, in CPU time of all threads.
#include <ctime>

#include <fmt/format.h>

#include <dtest/dtest.hpp>
#include <dtest/monitor.hpp>

#include "stats/quantile.hpp"
#include "world/monitoring/call_records.hpp"

using namespace dtest;
using stats::median;

namespace {

constexpr int calls = 50'000;
constexpr int rounds = 15;

double cpu_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return 1e9 * static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec);
}

double per_call(const std::function<void()>& work) {
  const double start = cpu_nanoseconds();
  work();
  return (cpu_nanoseconds() - start) / calls;
}

}  // namespace

DTEST_CASE("cost") {
  const auto data = world.upload(std::vector{0});
  const auto make_calls = [&] {
    for (int i = 0; i < calls; ++i) world.all_reduce(data, Op::sum);
  };
  std::vector<double> plain, off, called, listed;
  for (int round = 0; round < rounds; ++round) {
    plain.push_back(per_call(make_calls));
    // The dispatcher asks three times for each call.
    off.push_back(per_call([] {
      for (int i = 0; i < 3 * calls; ++i) {
        if (detail::call_records::are_wanted()) FAIL("a monitor is on");
      }
    }));
    int seen = 0;
    called.push_back(per_call([&] {
                       ActivityMonitor monitor{world,
                                               {.callback = [&](const auto&) { ++seen; }, .kernels = false}};
                       make_calls();
                       monitor.stop();
                     }) -
                     plain.back());
    CHECK(seen == calls);
    listed.push_back(per_call([&] {
                       ActivityMonitor monitor{world, {.kernels = false}};
                       make_calls();
                       monitor.stop();
                       CHECK(monitor.records().size() == calls);
                     }) -
                     plain.back());
  }
  fmt::print("monitor {} {} {} {}\n", median(plain), median(off), median(called), median(listed));
}
