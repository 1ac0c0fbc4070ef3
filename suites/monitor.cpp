#include <algorithm>

#include <dtest/dtest.hpp>
#include <dtest/monitor.hpp>

using namespace dtest;

namespace {

std::vector<ActivityRecord> named(const ActivityMonitor& monitor, std::string_view start) {
  std::vector<ActivityRecord> found = monitor.records();
  std::erase_if(found, [&](const ActivityRecord& record) { return !record.name.starts_with(start); });
  return found;
}

}  // namespace

// On a GPU, a Trial computes its input in one kernel and checks its output in another.
DTEST_SWEEP("sees compute, then one all-reduce, then compute", edge_group_sizes* all_modes) {
  ActivityMonitor monitor{world};
  Trial trial{world, AllReduce{Dtype::bfloat16, Op::sum, 4096}};
  trial.run();
  trial.verify();
  monitor.stop();

  const auto calls = monitor.records(ActivityKind::communication);
  REQUIRE(calls.size() == 1);
  const ActivityRecord& call = calls.front();
  CHECK(describe(call.call) == "all_reduce(bfloat16, sum, 4096)");
  CHECK(std::string{call.communicator} == world.options().name.value_or("world"));
  CHECK(call.device == world.platform().current_device());
  CHECK(call.start <= call.end);
  if (monitor.has_nccl_profiler() && world.size() > 1)
    CHECK_FALSE((call.algorithm.empty() || call.protocol.empty()));
  if (!monitor.why_no_kernels().empty()) return;

  const auto before = named(monitor, "dtest_fill");
  const auto after = named(monitor, "dtest_verify");
  REQUIRE((before.size() == 1 && after.size() == 1));
  CHECK(before.front().device == call.device);
  CHECK(before.front().stream == call.stream);
  CHECK_FALSE(named(monitor, "copy to host").empty());
  WARN_MESSAGE(call.device_times, "CUPTI did not tell which kernel the call launched");
  if (!call.device_times) return;
  CHECK(before.front().end <= call.start);
  CHECK(call.end <= after.front().start);
  // The call, and the kernel or copy that did its work.
  CHECK(std::ranges::count(monitor.records(), call.correlation, &ActivityRecord::correlation) == 2);
}

DTEST_SWEEP("sees each call of a group, a queue and a graph", edge_group_sizes* all_modes) {
  Trial first{world, AllReduce{Dtype::float32, Op::sum, 1021}};
  Trial second{world, AllGather{Dtype::int32, 13}};
  const auto both = [&] {
    first.run();
    second.run();
  };
  ActivityMonitor monitor{world};
  world.group(both);
  world.queue(both);
  const Graph graph = world.capture(both);
  graph.launch();
  graph.launch();
  monitor.stop();
  first.verify();
  second.verify();

  const auto calls = monitor.records(ActivityKind::communication);
  REQUIRE(calls.size() == 8);
  for (std::size_t i = 0; i < calls.size(); ++i)
    CHECK(describe(calls[i].call) ==
          (i % 2 == 0 ? "all_reduce(float32, sum, 1021)" : "all_gather(int32, 13)"));
  CHECK(calls[0].correlation == calls[1].correlation);
  CHECK(calls[2].correlation != calls[3].correlation);
}
