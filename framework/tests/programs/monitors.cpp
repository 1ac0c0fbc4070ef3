// Uses and misuses of ActivityMonitor. Each test's name starts with the verdict that it should get.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <thread>

#include <dtest/dtest.hpp>
#include <dtest/monitor.hpp>

using namespace dtest;

namespace {

void add(World& world, std::size_t count = 8) {
  world.all_reduce(world.upload(std::vector<int>(count, 1)), Op::sum);
}

std::int64_t now() {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

}  // namespace

DTEST_CASE("pass: two monitors each see their own stretch") {
  add(world, 1);
  auto first = std::make_unique<ActivityMonitor>(world);
  add(world, 2);
  ActivityMonitor second{world, {.kernels = false}};
  add(world, 3);
  first->stop();
  add(world, 4);
  second.stop();
  add(world, 5);
  second.stop();
  const auto counts_in = [](const ActivityMonitor& monitor) {
    std::vector<std::size_t> counts;
    for (const ActivityRecord& call : monitor.records(Collective::all_reduce))
      counts.push_back(call.call.count);
    return counts;
  };
  CHECK(counts_in(*first) == std::vector<std::size_t>{2, 3});
  CHECK(counts_in(second) == std::vector<std::size_t>{3, 4});
  CHECK(second.records().size() == 2);
  CHECK(first->records(ActivityKind::copy).size() == (first->why_no_kernels().empty() ? 2 : 0));
}

DTEST_CASE("pass: names, streams and times") {
  const auto named = world.split(0, world.rank(), {.name = "tensor \"parallel\""});
  const auto plain = world.split(0, -world.rank());
  const auto data = world.upload(std::vector<int>(8, 1));
  const auto other = world.allocate<int>(8);
  const std::int64_t before = now();
  ActivityMonitor monitor{world};
  world.queue([&] {
    world.use_stream(3);
    named->broadcast(data, 1);
  });
  plain->send_recv(data, 1 - plain->rank(), other, 1 - plain->rank());
  world.all_reduce(data.view().part(0, 0), Op::max);
  monitor.stop();

  const auto calls = monitor.records(ActivityKind::communication);
  REQUIRE(calls.size() == 4);
  CHECK(describe(calls[0].call) == "broadcast(int32, 8, root 1)");
  CHECK(std::string{calls[0].communicator} == "tensor \"parallel\"");
  CHECK(calls[0].stream == 3);
  CHECK(std::string{calls[1].communicator} == "ranks 1,0");
  CHECK((calls[1].name == "send" && calls[2].name == "recv"));
  for (const ActivityRecord& call : calls) {
    CHECK((before <= call.issued && call.start <= call.end && call.end <= now() && before <= call.start));
    CHECK(call.device_times == (monitor.why_no_kernels().empty() && call.call.count > 0));
    CHECK_FALSE((call.abandoned || call.direct));
  }
  for (const ActivityRecord& kernel : monitor.records(ActivityKind::kernel))
    CHECK(kernel.stream == (kernel.correlation == calls[0].correlation ? 3 : 0));
}

DTEST_CASE("pass: a callback gets everything, on one other thread") {
  std::vector<std::thread::id> threads;
  ActivityMonitor monitor{world, {.callback = [&](const ActivityRecord& record) {
                            if (record.kind != ActivityKind::communication) return;
                            CHECK(record.device_times == (world.platform().name() == "cuda"));
                            threads.push_back(std::this_thread::get_id());
                          }}};
  const auto data = world.upload(std::vector<int>(1, 0));
  for (int round = 0; round < 2; ++round) {
    world.queue([&] {
      for (int i = 0; i < (round == 0 ? 1030 : 10); ++i) world.all_reduce(data, Op::sum);
    });
  }
  monitor.stop();
  CHECK(std::ranges::count(threads, threads.at(0)) == 1040);
  CHECK(threads.at(0) != std::this_thread::get_id());
  CHECK_THROWS_AS(static_cast<void>(monitor.records()), const Error&);
}

DTEST_CASE("pass: drops are counted, and are an error unless allowed") {
  for (const bool may_drop : {true, false}) {
    std::promise<void> go;
    std::uint64_t delivered = 0;
    const auto wait = [&, gone = go.get_future().share()](const ActivityRecord&) {
      gone.wait();
      ++delivered;
    };
    ActivityMonitor monitor{world, {.callback = wait, .kernels = false, .capacity = 2, .may_drop = may_drop}};
    for (int i = 0; i < 10; ++i) add(world);
    go.set_value();
    if (!may_drop) CHECK_THROWS_AS(monitor.stop(), const Error&);
    monitor.stop();
    CHECK(monitor.dropped() >= 6);
    CHECK(delivered + monitor.dropped() == 10);
  }
}

DTEST_CASE("pass: misuse is refused") {
  CHECK_THROWS_AS(ActivityMonitor(world, {.capacity = 0}), const Error&);
  CHECK_THROWS_AS(world.group([&] { const ActivityMonitor inside{world}; }), const Error&);
  ActivityMonitor monitor{world};
  CHECK_THROWS_AS(static_cast<void>(monitor.records()), const Error&);
  CHECK_THROWS_AS(world.queue([&] { monitor.stop(); }), const Error&);
  CHECK_THROWS_AS(std::async(std::launch::async, [&] { monitor.stop(); }).get(), const Error&);
}

DTEST_CASE("fail: a callback throws, and stop throws it") {
  ActivityMonitor monitor{world, {.callback = [](const auto&) { throw std::runtime_error("planted"); }}};
  add(world);
  monitor.stop();
}

DTEST_CASE("fail: a callback throws, and nobody stops") {
  const ActivityMonitor monitor{world,
                                {.callback = [](const auto&) { throw std::runtime_error("planted"); }}};
  add(world);
}

DTEST_CASE("fail: a callback checks") {
  const ActivityMonitor monitor{world, {.callback = [](const auto&) { FAIL_CHECK("planted"); }}};
  add(world);
}

DTEST_CASE("fail: a callback requires") {
  ActivityMonitor monitor{world, {.callback = [](const auto&) { FAIL("planted"); }}};
  add(world);
  monitor.stop();
}

DTEST_CASE("fail: a rank throws while its peer is in a call") {
  const ActivityMonitor monitor{world};
  const auto data = world.allocate<int>(8);
  // Nothing can release a rank from NCCL's first message to a peer.
  world.rank() == 1 ? world.send(data, 0) : world.recv(data, 1);
  if (world.rank() == 1) throw std::runtime_error("planted");
  world.recv(data, 1);
}

DTEST_CASE("pass: a monitor that outlives its case ends with it") {
  static std::unique_ptr<ActivityMonitor> earlier;
  add(world);
  if (earlier) CHECK(earlier->records(Collective::all_reduce).size() == 1);
  earlier = std::make_unique<ActivityMonitor>(world);
  add(world);
}

DTEST_CASE("trace: before") { add(world, 11); }

DTEST_CASE("trace: fatal") {
  add(world, 22);
  const char* fault = std::getenv("FAULT");
  const std::string_view what = fault == nullptr ? "" : fault;
  if (world.rank() == 0 && what == "kill") std::raise(SIGKILL);
  if (world.rank() == 1 && what == "abort") std::abort();
  if (world.rank() == 1 && what == "sleep") sleep(1000);
}

DTEST_CASE("trace: after") { add(world, 33); }

DTEST_CASE("flood") {
  const auto data = world.upload(std::vector<int>(1, 0));
  for (int i = 0; i < 65536 + 100; ++i) world.all_reduce(data, Op::sum);
}
