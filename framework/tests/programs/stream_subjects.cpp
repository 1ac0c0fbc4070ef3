// Collectives and captures that call NCCL themselves, for test_subjects.py. They have no kernel, so the
// stand-in runs them.
#include <dtest/cuda.hpp>
#include <dtest/dtest.hpp>

namespace stream_subjects {
namespace {

using namespace dtest;

ncclResult_t sum_in(cudaStream_t stream, World& world, View input, View output) {
  return ncclAllReduce(input.data, output.data, input.count, ncclFloat, ncclSum, nccl_comm(world), stream);
}

struct Ordered {
  using stream_ordered = void;
  static Domain domain() {
    return {.dtypes = {Dtype::float32}, .ops = {Op::sum}, .least_bytes = 4, .most_bytes = 16'384};
  }
};

struct InTheCallersStream : Ordered {
  auto all_reduce(World& world, View input, View output, Op) {
    return sum_in(cuda_stream(world), world, input, output);
  }
};
TEST_SUITE("async") { DTEST_CONFORMANCE("subject", InTheCallersStream); }

template <bool waits_before>
struct InItsOwnStream : Ordered {
  InItsOwnStream() { cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking); }
  InItsOwnStream(const InItsOwnStream&) = delete;
  InItsOwnStream& operator=(const InItsOwnStream&) = delete;
  ~InItsOwnStream() {
    cudaStreamSynchronize(own);
    cudaStreamDestroy(own);
  }

  void all_reduce(World& world, View input, View output, Op) const {
    if (waits_before) cudaStreamSynchronize(cuda_stream(world));
    sum_in(own, world, input, output);
    if (!waits_before) cudaStreamSynchronize(own);
  }
  cudaStream_t own{};
};
TEST_SUITE("no_wait_before") { DTEST_CONFORMANCE("subject", InItsOwnStream<false>); }
TEST_SUITE("no_wait_after") { DTEST_CONFORMANCE("subject", InItsOwnStream<true>); }

TEST_SUITE("capture") {
  DTEST_SWEEP("replayed", axis("stream", {"taken before", "taken inside"})) {
    Trial trial{world, AllReduce{Dtype::float32, Op::sum, 64}};
    cudaStream_t early = std::get<0>(point) == "taken before" ? cuda_stream(world) : nullptr;
    const Graph graph = world.capture([&] {
      REQUIRE(sum_in(early != nullptr ? early : cuda_stream(world), world, trial.input(), trial.output()) ==
              ncclSuccess);
    });
    for (int replay = 0; replay < 3; ++replay) {
      if (replay > 0) trial.renew();
      graph.launch();
      trial.verify();
    }
  }

  DTEST_CASE("never launched") {
    Trial trial{world, AllReduce{Dtype::float32, Op::sum, 64}};
    const Graph graph =
        world.capture([&] { sum_in(cuda_stream(world), world, trial.input(), trial.output()); });
    trial.verify();
  }

  DTEST_CASE("empty") {
    static_cast<void>(world.capture([&] { static_cast<void>(cuda_stream(world)); }));
  }
}

}  // namespace
}  // namespace stream_subjects
