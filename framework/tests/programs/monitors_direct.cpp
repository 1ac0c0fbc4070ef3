// What only --nccl-profiler shows. The choices are the stand-in's.
#include <dtest/cuda.hpp>
#include <dtest/dtest.hpp>
#include <dtest/monitor.hpp>

using namespace dtest;

namespace {

std::string choice_of(const ActivityRecord& call) {
  return std::string{call.algorithm} + "/" + std::string{call.protocol};
}

void finish(ncclComm_t comm, ncclResult_t result) {
  while (result == ncclInProgress) ncclCommGetAsyncError(comm, &result);
  REQUIRE(result == ncclSuccess);
}

}  // namespace

DTEST_SWEEP("profiler: each call has its own choice", all_modes) {
  const auto small = world.upload(std::vector<int>(8, 1));
  const auto large = world.upload(std::vector<int>(1'000'000, 1));
  const auto both = [&] {
    world.all_reduce(small, Op::max);
    world.all_reduce(large, Op::max);
  };
  const Graph graph = world.capture(both);
  ActivityMonitor monitor{world};
  world.group(both);
  graph.launch();
  monitor.stop();
  REQUIRE(monitor.has_nccl_profiler());
  const auto calls = monitor.records(ActivityKind::communication);
  REQUIRE(calls.size() == 4);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    CHECK(choice_of(calls[i]) == (i % 2 == 0 ? "ring/ll" : "ring/ll128"));
    CHECK((calls[i].device_times && !calls[i].direct));
  }
}

DTEST_SWEEP("profiler: direct calls", all_modes) {
  const auto named = world.split(0, world.rank(), {.name = "mine"});
  const auto input = world.upload(std::vector<std::uint8_t>(16'384, 1));
  const auto output = world.allocate<std::uint8_t>(32'768);
  ncclComm_t comm = nccl_comm(*named);
  cudaStream_t stream = cuda_stream(world);
  const int peer = 1 - world.rank();
  ActivityMonitor monitor{world};
  finish(comm, ncclAllGather(input.data(), output.data(), 4096, ncclBfloat16, comm, stream));
  ncclGroupStart();
  ncclSend(input.data(), 5, ncclUint8, peer, comm, stream);
  ncclRecv(output.data(), 5, ncclUint8, peer, comm, stream);
  finish(comm, ncclGroupEnd());
  monitor.stop();

  const auto calls = monitor.records(ActivityKind::communication);
  REQUIRE(calls.size() == 3);
  CHECK(describe(calls[0].call) == "all_gather(bfloat16, 4096)");
  CHECK(choice_of(calls[0]) == "ring/ll");
  CHECK(describe(calls[1].call) == "send(uint8, 5, to " + std::to_string(peer) + ")");
  CHECK(describe(calls[2].call) == "recv(uint8, 5, from " + std::to_string(peer) + ")");
  const auto kernels = monitor.records(ActivityKind::kernel);
  REQUIRE(kernels.size() == 2);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const ActivityRecord& kernel = kernels[i == 0 ? 0 : 1];
    CHECK((calls[i].direct && calls[i].communicator == "mine" && calls[i].stream == 0));
    CHECK(calls[i].device == world.platform().current_device());
    CHECK((calls[i].correlation == kernel.correlation && calls[i].end == kernel.end));
  }
}
