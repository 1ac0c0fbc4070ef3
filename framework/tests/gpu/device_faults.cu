// Faults that the last rank commits on a real device, while its peers are inside real NCCL. ci/gpu runs them,
// and holds each verdict against the kind of failure that starts the test's name.
#include <csignal>

#include <dtest/cuda.hpp>
#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

constexpr std::size_t count = 70'001;

__global__ void invert(int* element) { *element = ~*element; }

/// It does end, so that it cannot hold a shared GPU for good.
__global__ void hold_stream() {
  for (int milliseconds = 0; milliseconds < 30'000; ++milliseconds) __nanosleep(1'000'000);
}

bool is_guilty(const World& world) { return world.rank() == world.size() - 1; }

/// NCCL connects at a communicator's first call, on the host. After that, a missing rank leaves kernels
/// waiting.
Buffer<int> connect(World& world) {
  auto data = world.upload(std::vector<int>(count, 1));
  world.all_reduce(data, Op::max);
  return data;
}

void invert_output(World& world, std::size_t index) {
  Trial trial{world, AllReduce{Dtype::float32, Op::sum, count}};
  trial.run();
  if (is_guilty(world))
    invert<<<1, 1, 0, cuda_stream(world)>>>(static_cast<int*>(trial.output().data) + index);
  trial.verify();
}

void between_queued_calls(World& world, const std::function<void()>& fault) {
  const auto data = connect(world);
  world.queue([&] {
    world.all_reduce(data, Op::max);
    if (is_guilty(world)) fault();
    world.all_reduce(data, Op::max);
  });
}

void check_health(World& world) {
  Trial trial{world, AllReduce{Dtype::float32, Op::sum, count}};
  trial.run();
  trial.verify();
}

}  // namespace

TEST_SUITE("faults") {
  DTEST_CASE("wrong_data: a kernel changes the output") { invert_output(world, count / 2); }
  DTEST_CASE("wrong_data: a kernel writes past the output") { invert_output(world, count); }

  DTEST_SWEEP("assertion: between two queued calls", all_modes) {
    between_queued_calls(world, [] { FAIL("planted"); });
  }

  DTEST_SWEEP("assertion: between two launches of a graph", all_modes) {
    const auto data = connect(world);
    const Graph graph = world.capture([&] { world.all_reduce(data, Op::max); });
    world.queue([&] {
      graph.launch();
      if (is_guilty(world)) FAIL("planted");
      graph.launch();
    });
  }

  DTEST_SWEEP("passed: after those aborts", all_modes) { check_health(world); }

  DTEST_CASE("crash: a kernel uses a bad address") {
    const auto data = connect(world);
    if (is_guilty(world)) invert<<<1, 1, 0, cuda_stream(world)>>>(nullptr);
    world.all_reduce(data, Op::max);
  }

  DTEST_CASE("crash: a segmentation fault between two queued calls") {
    between_queued_calls(world, [] { std::raise(SIGSEGV); });
  }

  DTEST_CASE("hang: a kernel holds the stream", timeout(5)) {
    const auto data = connect(world);
    if (is_guilty(world)) hold_stream<<<1, 1, 0, cuda_stream(world)>>>();
    world.all_reduce(data, Op::max);
  }

  DTEST_CASE("passed: after those restarts") { check_health(world); }
}
