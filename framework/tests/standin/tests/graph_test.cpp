#include <unistd.h>

#include <csignal>
#include <future>

#include "tests/harness.hpp"
#include "tests/kernels.hpp"

namespace {

void begin(cudaStream_t stream) {
  REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) == cudaSuccess);
}

cudaError_t end(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  return cudaStreamEndCapture(stream, &graph);
}

cudaGraphExec_t capture(cudaStream_t stream, const std::function<void()>& work) {
  begin(stream);
  work();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  REQUIRE(cudaGraphInstantiateWithFlags(&executable, graph, 0) == cudaSuccess);
  REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
  return executable;
}

void replay(cudaGraphExec_t executable, cudaStream_t stream) {
  REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
  REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
}

void order(cudaStream_t first, cudaStream_t second) {
  cudaEvent_t event = nullptr;
  REQUIRE(cudaEventCreate(&event) == cudaSuccess);
  REQUIRE(cudaEventRecord(event, first) == cudaSuccess);
  REQUIRE(cudaStreamWaitEvent(second, event, 0) == cudaSuccess);
  REQUIRE(cudaEventDestroy(event) == cudaSuccess);
}

void copy(int* to, const int* from, cudaStream_t stream) {
  REQUIRE(cudaMemcpyAsync(to, from, sizeof(int), cudaMemcpyDeviceToDevice, stream) == cudaSuccess);
}

}  // namespace

TEST_SUITE_BEGIN("graph");

TEST_CASE("without an event, the later stream runs first") {
  in_process({}, [] {
    for (const bool ordered : {false, true}) {
      cudaStream_t first = new_stream();
      cudaStream_t second = new_stream();
      int* data = upload(std::vector{1, 0, 0});
      copy(data + 1, data, first);
      if (ordered) order(first, second);
      copy(data + 2, data + 1, second);
      CHECK(cudaStreamQuery(first) == cudaErrorNotReady);
      CHECK(cudaStreamQuery(second) == cudaErrorNotReady);
      REQUIRE(cudaStreamSynchronize(first) == cudaSuccess);
      REQUIRE(cudaStreamSynchronize(second) == cudaSuccess);
      CHECK(download(data, 3) == std::vector{1, 1, ordered ? 1 : 0});
    }
  });
}

TEST_CASE("a captured kernel runs at each launch, and not before") {
  in_process({}, [] {
    cudaStream_t stream = new_stream();
    auto* data = upload(std::vector{0ULL, 0ULL});
    cudaGraphExec_t graph = capture(stream, [&] { launch_probe(1, 2, stream, data, 2); });
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    for (const auto launches : {0ULL, 1ULL, 2ULL}) {
      CHECK(download(data, 2) == std::vector{0ULL, launches});
      replay(graph, stream);
    }
  });
}

TEST_CASE("a graph replays a forked collective whose op is gone, and holds up the communicator's end") {
  for (const bool stale : {false, true}) {
    on_ranks(2, {stale ? "STANDIN_FAULT=stale_graph" : "STANDIN_FAULT=none"}, [&](int) {
      ncclComm_t comm = join(false);
      cudaStream_t stream = new_stream();
      cudaStream_t side = new_stream();
      int* data = upload(std::vector{1, 0});
      cudaGraphExec_t graph = capture(stream, [&] {
        int scalar = 5;
        ncclRedOp_t op = ncclSum;
        REQUIRE(ncclRedOpCreatePreMulSum(&op, &scalar, ncclInt32, ncclScalarHostImmediate, comm) ==
                ncclSuccess);
        order(stream, side);
        REQUIRE(ncclAllReduce(data, data, 1, ncclInt32, op, comm, side) == ncclInProgress);
        REQUIRE(settle(comm) == ncclSuccess);
        REQUIRE(ncclRedOpDestroy(op, comm) == ncclSuccess);
        order(side, stream);
        copy(data + 1, data, stream);
      });
      for (const int expected : {10, stale ? 10 : 100}) {
        replay(graph, stream);
        CHECK(download(data, 2) == std::vector{expected, expected});
      }
      ncclResult_t state = ncclCommFinalize(comm);
      for (int polls = 0; polls < 5; ++polls) ncclCommGetAsyncError(comm, &state);
      CHECK(state == ncclInProgress);
      REQUIRE(cudaGraphExecDestroy(graph) == cudaSuccess);
      CHECK(settle(comm) == ncclSuccess);
      CHECK(ncclCommDestroy(comm) == ncclSuccess);
    });
  }
}

TEST_CASE("destroy and abort hang while a graph lives") {
  for (const auto finish : {ncclCommDestroy, ncclCommAbort}) {
    const Outcome outcome = outcome_of({}, [&] {
      ncclComm_t comm = join();
      cudaStream_t stream = new_stream();
      int* data = upload(std::vector{1});
      capture(stream, [&] { sum_one(data, comm, stream); });
      ualarm(100'000, 0);
      finish(comm);
    });
    CHECK(outcome.status == -SIGALRM);
  }
}

TEST_CASE("what a capture forbids") {
  on_ranks(2, {}, [](int) {
    ncclComm_t comm = join();
    cudaStream_t stream = new_stream();
    cudaStream_t side = new_stream();
    int* data = upload(std::vector{1, 0});
    const std::vector<std::function<cudaError_t()>> calls{[&] { return cudaStreamQuery(stream); },
                                                          [&] { return cudaStreamSynchronize(stream); },
                                                          [&] { return cudaFree(data); }};
    for (const auto& call : calls) {
      begin(stream);
      CHECK(call() == cudaErrorStreamCaptureUnsupported);
      CHECK(end(stream) == cudaErrorStreamCaptureInvalidated);
    }

    begin(stream);
    ncclGroupStart();
    CHECK(sum_one(data, comm, stream) == ncclSuccess);
    CHECK(sum_one(data + 1, comm, side) == ncclInvalidUsage);
    CHECK(ncclGroupEnd() == ncclInvalidUsage);
    order(stream, side);
    copy(data + 1, data, side);
    CHECK(end(stream) == cudaErrorStreamCaptureUnjoined);
  });
}

TEST_CASE("a graph that outlives its memory is a sticky error") {
  in_process({}, [] {
    cudaStream_t stream = new_stream();
    int* data = upload(std::vector{1, 0});
    cudaGraphExec_t graph = capture(stream, [&] { copy(data + 1, data, stream); });
    REQUIRE(cudaFree(data) == cudaSuccess);
    REQUIRE(cudaGraphLaunch(graph, stream) == cudaSuccess);
    CHECK(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
  });
}

TEST_CASE("the capture's mode says whose allocations it forbids") {
  const auto check = [](cudaStreamCaptureMode mode, bool on_own_thread, bool on_another) {
    in_process({}, [&] {
      const auto allocates = [] {
        void* block = nullptr;
        return cudaMalloc(&block, 1) == cudaSuccess;
      };
      REQUIRE(cudaStreamBeginCapture(new_stream(), mode) == cudaSuccess);
      CHECK(std::async(std::launch::async, allocates).get() == on_another);
      CHECK(allocates() == on_own_thread);
      CHECK(cudaDeviceSynchronize() == cudaErrorStreamCaptureUnsupported);
    });
  };
  check(cudaStreamCaptureModeGlobal, false, false);
  check(cudaStreamCaptureModeThreadLocal, false, true);
  check(cudaStreamCaptureModeRelaxed, true, true);
}

TEST_SUITE_END();
