#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/harness.hpp"
#include "tests/kernels.hpp"

namespace {

using Words = std::vector<unsigned long long>;

/// Whether `call` waits for a collective on another stream whose peer holds back. Meanwhile, an event query
/// from a second thread must come back.
void check_blocks(bool expected, const std::function<void()>& prepare, const std::function<void()>& call) {
  on_ranks(2, {"NCCL_RUNTIME_CONNECT=0"}, [&](int rank) {
    ncclComm_t comm = join();
    int* data = upload(std::vector{1});
    cudaStream_t stream = new_stream();
    prepare();
    if (rank == 1) {
      barrier();
      REQUIRE(sum_one(data, comm, stream) == ncclSuccess);
      CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
      return;
    }
    cudaEvent_t event = nullptr;
    REQUIRE(cudaEventCreate(&event) == cudaSuccess);
    REQUIRE(sum_one(data, comm, stream) == ncclSuccess);
    REQUIRE(cudaEventRecord(event, stream) == cudaSuccess);
    std::atomic<bool> returned = false;
    std::thread watchdog([&] {
      while (!expected && !returned) usleep(1000);
      usleep(50'000);
      CHECK(returned == !expected);
      CHECK(cudaEventQuery(event) == cudaErrorNotReady);
      barrier();
    });
    call();
    returned = true;
    watchdog.join();
    CHECK(cudaEventSynchronize(event) == cudaSuccess);
  });
}

}  // namespace

TEST_SUITE_BEGIN("stream");

TEST_CASE("a missing wait gives stale data") {
  in_process({}, [] {
    cudaStream_t stream = new_stream();
    int* data = upload(std::vector{1});
    REQUIRE(cudaMemsetAsync(data, 0, sizeof(int), stream) == cudaSuccess);
    CHECK(download(data, 1) == std::vector{1});

    void* pinned = nullptr;
    REQUIRE(cudaMallocHost(&pinned, sizeof(int)) == cudaSuccess);
    int& value = *static_cast<int*>(pinned);
    value = 7;
    REQUIRE(cudaMemcpyAsync(pinned, data, sizeof(int), cudaMemcpyDeviceToHost, stream) == cudaSuccess);
    CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
    CHECK(value == 7);
    CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
    CHECK(value == 0);
  });
}

TEST_CASE("the default stream waits for blocking streams") {
  in_process({}, [] {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
    int* data = upload(std::vector{1});
    REQUIRE(cudaMemsetAsync(data, 0, sizeof(int), stream) == cudaSuccess);
    CHECK(download(data, 1) == std::vector{0});
  });
}

TEST_CASE("work that only a peer waits for still runs") {
  on_ranks(2, {}, [](int rank) {
    ncclComm_t comm = join();
    int* data = upload(std::vector{1});
    REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
    if (rank == 0) CHECK(download(data, 1) == std::vector{2});
    barrier();
  });
}

TEST_CASE("freeing, pageable copies and a first launch block behind other work") {
  int* data = nullptr;
  const auto allocate = [&] { data = upload(std::vector{1, 2}); };
  const auto launch = [&] { launch_probe(1, 1, new_stream(), data, 1); };
  check_blocks(true, allocate, [&] { CHECK(cudaFree(data) == cudaSuccess); });
  check_blocks(true, allocate, [&] {
    int host = 0;
    CHECK(cudaMemcpyAsync(&host, data, sizeof host, cudaMemcpyDeviceToHost, new_stream()) == cudaSuccess);
  });
  check_blocks(true, allocate, launch);
  const auto preload = [&] {
    allocate();
    cudaFuncAttributes attributes;
    REQUIRE(cudaFuncGetAttributes(&attributes, probe_kernel()) == cudaSuccess);
  };
  check_blocks(false, preload, launch);
}

TEST_CASE("a kernel runs over its grid") {
  in_process({}, [] {
    auto* data = upload(Words(8));
    launch_probe(2, 3, nullptr, data, 7);
    CHECK(download(data, 8) == Words{0, 1, 2, 1000, 1001, 1002, 0, 0});
  });
}

TEST_CASE("bad launches are refused") {
  in_process({}, [] {
    launch_unknown_kernel();
    CHECK(cudaGetLastError() == cudaErrorInvalidDeviceFunction);
    launch_probe(0, 1, nullptr, nullptr, 0);
    CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
    launch_probe(1, 1025, nullptr, nullptr, 0);
    CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
    cudaStream_t stream = new_stream();
    REQUIRE(cudaSetDevice(1) == cudaSuccess);
    launch_probe(1, 1, stream, nullptr, 0);
    CHECK(cudaGetLastError() == cudaErrorInvalidResourceHandle);
  });
}

TEST_CASE("a kernel's bad pointer is a sticky error") {
  const auto check = [](cudaError_t error, const std::function<void*()>& pointer) {
    in_process({}, [&] {
      launch_probe(1, 1, nullptr, pointer(), 1);
      CHECK(cudaGetLastError() == cudaSuccess);
      CHECK(cudaDeviceSynchronize() == error);
      CHECK(cudaGetLastError() == error);
      void* data = nullptr;
      CHECK(cudaMalloc(&data, 1) == error);
    });
  };
  Words host(1);
  check(cudaErrorMisalignedAddress, [] { return upload(std::vector<char>(16)) + 4; });
  check(cudaErrorIllegalAddress, [] { return upload(std::vector<char>(4)); });
  check(cudaErrorIllegalAddress, [&] { return host.data(); });
}

TEST_CASE("events time the stream") {
  in_process({}, [] {
    cudaEvent_t start = nullptr;
    cudaEvent_t end = nullptr;
    float milliseconds = 0;
    REQUIRE((cudaEventCreate(&start) == cudaSuccess && cudaEventCreate(&end) == cudaSuccess));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorInvalidResourceHandle);
    REQUIRE(cudaEventRecord(start, nullptr) == cudaSuccess);
    while (cudaEventQuery(start) == cudaErrorNotReady) std::this_thread::yield();
    usleep(5000);
    REQUIRE(cudaEventRecord(end, nullptr) == cudaSuccess);
    CHECK(cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorNotReady);
    REQUIRE(cudaEventSynchronize(end) == cudaSuccess);
    CHECK(cudaEventElapsedTime(&milliseconds, start, end) == cudaSuccess);
    CHECK(milliseconds >= 5);
  });
}

TEST_CASE("a destroyed stream is misuse") {
  check_misuse("was destroyed", [] {
    cudaStream_t stream = new_stream();
    cudaStreamDestroy(stream);
    cudaStreamQuery(stream);
  });
}

TEST_SUITE_END();
