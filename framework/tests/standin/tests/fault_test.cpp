#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>

#include "tests/harness.hpp"

namespace {

using Floats = std::vector<float>;

Environment fault(const std::string& text) { return {"STANDIN_FAULT=" + text, "NCCL_RUNTIME_CONNECT=0"}; }

/// Averages {2, 2} and {6, 6} into the start of three zeros, three times, with the fault on rank 1's second.
void check_damage(const std::string& kind, const Floats& on_rank_0, const Floats& on_rank_1) {
  INFO(kind);
  on_ranks(2, fault(kind + ",rank=1,call=2"), [&](int rank) {
    ncclComm_t comm = join();
    const float* input = upload(Floats(2, rank == 0 ? 2.0F : 6.0F));
    for (const Floats& expected : {Floats{4, 4, 0}, rank == 0 ? on_rank_0 : on_rank_1, Floats{4, 4, 0}}) {
      float* output = upload(Floats(3));
      REQUIRE(ncclAllReduce(input, output, 2, ncclFloat32, ncclAvg, comm, nullptr) == ncclSuccess);
      CHECK(download(output, 3) == expected);
    }
  });
}

/// Rank 1 suffers the fault, and rank 0 must be left waiting until it aborts.
void check_victim(const std::string& kind, const std::function<void(ncclComm_t, int*)>& victim) {
  INFO(kind);
  on_ranks(2, fault(kind + ",rank=1"), [&](int rank) {
    ncclComm_t comm = join();
    int* data = upload(std::vector{1});
    if (rank == 1) return victim(comm, data);
    REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
    CHECK(stays_busy(nullptr));
    CHECK(ncclCommAbort(comm) == ncclSuccess);
  });
}

}  // namespace

TEST_SUITE_BEGIN("fault");

TEST_CASE("wrong data strikes the chosen rank and call") {
  check_damage("flip_bit", {4, 4, 0}, {4, 0x1p-126F, 0});
  check_damage("unscaled_avg", {7, 7, 0}, {7, 7, 0});
  check_damage("drop_rank", {1, 1, 0}, {1, 1, 0});
  check_damage("short_write", {4, 4, 0}, {4, 0, 0});
}

TEST_CASE("stray_write damages the element after the output") {
  in_process(fault("stray_write"), [] {
    int* data = upload(std::vector{1, 0, 0});
    REQUIRE(sum_one(data, join(), nullptr) == ncclSuccess);
    CHECK(download(data, 3) == std::vector{1, -1, 0});
  });
}

TEST_CASE("ranks_differ moves only inexact sums, on one rank") {
  on_ranks(2, fault("ranks_differ"), [](int rank) {
    const Floats input{1, rank == 0 ? 1 : 1e-10F};
    const Floats expected{2, rank == 0 ? 1 : std::nextafter(1.0F, 2.0F)};
    CHECK(all_reduce(join(), input, ncclFloat32, ncclSum) == expected);
  });
}

TEST_CASE("a rank that fails in a collective leaves its peer waiting") {
  check_victim("enqueue_error",
               [](ncclComm_t comm, int* data) { CHECK(sum_one(data, comm, nullptr) == ncclInternalError); });
  check_victim("async_error", [](ncclComm_t comm, int* data) {
    REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
    CHECK(stays_busy(nullptr));
    CHECK(settle(comm) == ncclRemoteError);
    CHECK(sum_one(data, comm, nullptr) == ncclRemoteError);
    CHECK(ncclCommAbort(comm) == ncclSuccess);
    CHECK(cudaStreamQuery(nullptr) == cudaSuccess);
  });
  check_victim("sticky_error", [](ncclComm_t comm, int* data) {
    REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
    CHECK(cudaStreamSynchronize(nullptr) == cudaErrorIllegalAddress);
    CHECK(sum_one(data, comm, nullptr) == ncclUnhandledCudaError);
    CHECK(ncclCommAbort(comm) == ncclSuccess);
    CHECK(cudaFree(data) == cudaErrorIllegalAddress);
  });
  check_victim("stuck_stream", [](ncclComm_t comm, int* data) {
    cudaEvent_t event = nullptr;
    REQUIRE(cudaEventCreate(&event) == cudaSuccess);
    REQUIRE(cudaEventRecord(event, nullptr) == cudaSuccess);
    REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
    CHECK(stays_busy(nullptr));
    CHECK(cudaEventQuery(event) == cudaErrorNotReady);
  });
}

TEST_CASE("a sticky error that NCCL meets first is its error 1") {
  check_victim("sticky_at_call", [](ncclComm_t comm, int* data) {
    CHECK(sum_one(data, comm, nullptr) == ncclUnhandledCudaError);
    CHECK(cudaStreamQuery(nullptr) == cudaErrorIllegalAddress);
  });
}

TEST_CASE("stream_race shows only behind long work") {
  for (const bool delayed : {false, true}) {
    on_ranks(2, fault("stream_race"), [&](int) {
      ncclComm_t comm = join();
      int* data = upload(std::vector{1});
      if (delayed) REQUIRE(cudaLaunchHostFunc(nullptr, [](void*) { usleep(1000); }, nullptr) == cudaSuccess);
      REQUIRE(cudaMemsetAsync(data, 0, sizeof(int), nullptr) == cudaSuccess);
      REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
      CHECK(download(data, 1).front() == (delayed ? 2 : 0));
    });
  }
}

TEST_CASE("faults at a communicator's start and end") {
  in_process(fault("error_init"), [] {
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    ncclComm_t comm = nullptr;
    REQUIRE(start_joining(comm, false) == ncclInProgress);
    CHECK(settle(comm) == ncclSystemError);
  });
  CHECK(outcome_of(fault("crash_init"), [] { join(); }).status == -SIGSEGV);
  CHECK(outcome_of(fault("crash_destroy"), [] { ncclCommDestroy(join()); }).status == -SIGSEGV);
  const auto destroy_in_time = [] {
    ncclComm_t comm = join();
    ualarm(100'000, 0);
    ncclCommDestroy(comm);
  };
  CHECK(outcome_of(fault("hang_destroy"), destroy_in_time).status == -SIGALRM);
  in_process(fault("slow_destroy"), [] {
    ncclComm_t comm = join();
    const auto start = std::chrono::steady_clock::now();
    CHECK(ncclCommDestroy(comm) == ncclSuccess);
    CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(50));
  });
}

TEST_SUITE_END();
