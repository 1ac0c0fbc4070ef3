#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/harness.hpp"

namespace {

bool stays_in_progress(ncclComm_t comm) {
  ncclResult_t state = ncclInProgress;
  for (int polls = 0; polls < 50 && state == ncclInProgress; ++polls) {
    REQUIRE(ncclCommGetAsyncError(comm, &state) == ncclSuccess);
    usleep(1000);
  }
  return state == ncclInProgress;
}

void check_init_on_device_zero(ncclResult_t expected) {
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  ncclComm_t comm = nullptr;
  CHECK(start_joining(comm, true) == expected);
  CHECK(ncclCommAbort(comm) == ncclSuccess);
}

}  // namespace

TEST_SUITE_BEGIN("communicator");

TEST_CASE("a non-blocking communicator from start to end") {
  on_ranks(3, {}, [](int rank) {
    REQUIRE(cudaSetDevice(rank + 1) == cudaSuccess);
    ncclComm_t comm = nullptr;
    int value = -1;
    REQUIRE(start_joining(comm, false) == ncclInProgress);
    CHECK(ncclCommCount(comm, &value) == ncclInvalidArgument);
    REQUIRE(settle(comm) == ncclSuccess);
    CHECK((ncclCommCount(comm, &value) == ncclSuccess && value == 3));
    CHECK((ncclCommUserRank(comm, &value) == ncclSuccess && value == rank));
    CHECK((ncclCommCuDevice(comm, &value) == ncclSuccess && value == rank + 1));

    int* data = upload(std::vector{rank + 1});
    REQUIRE(sum_one(data, comm, new_stream()) == ncclInProgress);
    REQUIRE(settle(comm) == ncclSuccess);
    CHECK(ncclCommFinalize(comm) == ncclInProgress);
    CHECK(settle(comm) == ncclSuccess);
    CHECK(download(data, 1) == std::vector{6});
    CHECK(ncclCommDestroy(comm) == ncclSuccess);
  });
}

TEST_CASE("an ID serves once") {
  on_ranks(2, {"NCCL_SOCKET_RETRY_CNT=1"}, [](int rank) {
    REQUIRE(cudaSetDevice(rank) == cudaSuccess);
    const ncclUniqueId id = shared_id();
    ncclComm_t comm = nullptr;
    CHECK(ncclCommInitRank(&comm, 2, id, rank) == ncclSuccess);
    CHECK(ncclCommInitRank(&comm, 2, id, rank) == ncclRemoteError);
  });
}

TEST_CASE("two ranks share a GPU only as different hosts") {
  on_ranks(2, {}, [](int) {
    check_init_on_device_zero(ncclInvalidUsage);
    CHECK(std::string(ncclGetLastError(nullptr)).starts_with("Duplicate GPU detected"));
  });
  for (const char* variable : {"NCCL_HOSTID", "STANDIN_HOST", "CUDA_VISIBLE_DEVICES"}) {
    on_ranks(2, {}, [&](int rank) {
      setenv(variable, std::to_string(rank).c_str(), 1);
      check_init_on_device_zero(ncclSuccess);
    });
  }
}

TEST_CASE("mixed versions are refused") {
  on_ranks(2, {}, [](int rank) {
    setenv("CUDA_VISIBLE_DEVICES", std::to_string(rank).c_str(), 1);
    if (rank == 1) setenv("STANDIN_NCCL_VERSION", "22703", 1);
    check_init_on_device_zero(ncclInvalidUsage);
  });
}

TEST_CASE("the config is validated") {
  in_process({"STANDIN_DEVICES=1"}, [] {
    const auto init_with = [](void (*change)(ncclConfig_t&)) {
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      change(config);
      ncclComm_t comm = nullptr;
      return ncclCommInitRankConfig(&comm, 1, shared_id(), 0, &config);
    };
    CHECK(init_with([](ncclConfig_t& c) { c.magic = 0; }) == ncclInvalidArgument);
    CHECK(init_with([](ncclConfig_t& c) { c.blocking = 2; }) == ncclInvalidArgument);
    CHECK(init_with([](ncclConfig_t& c) { c.cgaClusterSize = -1; }) == ncclInvalidArgument);
    CHECK(init_with([](ncclConfig_t& c) { c.splitShare = 2; }) == ncclInvalidArgument);
    CHECK(init_with([](ncclConfig_t& c) { c.maxCTAs = 0; }) == ncclInvalidArgument);
    CHECK(init_with([](ncclConfig_t& c) { c.minCTAs = 1; }) == ncclInvalidArgument);
    CHECK(init_with([](ncclConfig_t& c) { c.minCTAs = c.maxCTAs = 100; }) == ncclSuccess);
    ncclComm_t comm = nullptr;
    CHECK(ncclCommInitRank(&comm, 1, shared_id(), 1) == ncclInvalidArgument);
  });
}

TEST_CASE("NCCL_COMM_BLOCKING overrides the config") {
  in_process({"NCCL_COMM_BLOCKING=1", "STANDIN_DEVICES=1"}, [] {
    ncclComm_t comm = nullptr;
    CHECK(start_joining(comm, false) == ncclSuccess);
  });
}

TEST_CASE("a bad argument sticks only to a non-blocking communicator") {
  on_ranks(2, {}, [](int) {
    for (const bool blocking : {true, false}) {
      ncclComm_t comm = join(blocking);
      int* data = upload(std::vector{1});
      CHECK(ncclAllReduce(data, data, 0, ncclNumTypes, ncclSum, comm, nullptr) == ncclInvalidArgument);
      const ncclResult_t afterwards = blocking ? ncclSuccess : ncclInvalidArgument;
      CHECK(settle(comm) == afterwards);
      CHECK(sum_one(data, comm, nullptr) == afterwards);
      CHECK(ncclCommDestroy(comm) == afterwards);
      CHECK(ncclGroupEnd() == (blocking ? ncclInvalidUsage : ncclSuccess));
    }
  });
}

TEST_CASE("a second call before the first completes is an error") {
  on_ranks(2, {}, [](int) {
    ncclComm_t comm = join(false);
    int* data = upload(std::vector{1});
    CHECK(sum_one(data, comm, nullptr) == ncclInProgress);
    CHECK(sum_one(data, comm, nullptr) == ncclInvalidArgument);
  });
}

TEST_CASE("groups launch at the outermost end, or not at all") {
  on_ranks(2, {}, [](int) {
    ncclComm_t comm = join();
    int* data = upload(std::vector{1});
    ncclGroupStart();
    ncclGroupStart();
    CHECK(sum_one(data, comm, nullptr) == ncclSuccess);
    CHECK(ncclGroupEnd() == ncclSuccess);
    CHECK(download(data, 1) == std::vector{1});
    CHECK(ncclGroupEnd() == ncclSuccess);
    CHECK(download(data, 1) == std::vector{2});

    ncclGroupStart();
    CHECK(sum_one(data, comm, nullptr) == ncclSuccess);
    CHECK(sum_one(data, nullptr, nullptr) == ncclInvalidArgument);
    CHECK(ncclGroupEnd() == ncclInvalidArgument);
    CHECK(download(data, 1) == std::vector{2});
  });
}

TEST_CASE("one thread drives two ranks through groups") {
  in_process({}, [] {
    const ncclUniqueId id = shared_id();
    std::array<ncclComm_t, 2> comms{};
    std::array<int*, 2> data{};
    ncclGroupStart();
    for (const unsigned rank : {0U, 1U}) {
      REQUIRE(cudaSetDevice(static_cast<int>(rank)) == cudaSuccess);
      data[rank] = upload(std::vector{21});
      REQUIRE(ncclCommInitRank(&comms[rank], 2, id, static_cast<int>(rank)) == ncclSuccess);
    }
    REQUIRE(ncclGroupEnd() == ncclSuccess);
    ncclGroupStart();
    for (const unsigned rank : {0U, 1U}) REQUIRE(sum_one(data[rank], comms[rank], nullptr) == ncclSuccess);
    REQUIRE(ncclGroupEnd() == ncclSuccess);
    CHECK(download(data[1], 1) == std::vector{42});
  });
}

TEST_CASE("abort ends the wait for an absent peer") {
  SUBCASE("in init") {
    on_ranks(2, {"STANDIN_FAULT=hang_init,rank=1"}, [](int rank) {
      REQUIRE(cudaSetDevice(rank) == cudaSuccess);
      ncclComm_t comm = nullptr;
      REQUIRE(start_joining(comm, false) == ncclInProgress);
      CHECK(stays_in_progress(comm));
      CHECK(ncclCommAbort(comm) == ncclSuccess);
    });
  }
  SUBCASE("in the first collective, which holds up the host") {
    on_ranks(2, {}, [](int rank) {
      ncclComm_t comm = join(false);
      if (rank == 1) return;
      REQUIRE(sum_one(upload(std::vector{1}), comm, nullptr) == ncclInProgress);
      CHECK(stays_in_progress(comm));
      CHECK(ncclCommAbort(comm) == ncclSuccess);
      CHECK(cudaStreamQuery(nullptr) == cudaSuccess);
    });
  }
  SUBCASE("in a later collective, which holds up the stream") {
    on_ranks(2, {}, [](int rank) {
      ncclComm_t comm = join();
      int* data = upload(std::vector{1});
      REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
      REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
      if (rank == 1) return;
      REQUIRE(sum_one(data, comm, nullptr) == ncclSuccess);
      CHECK(stays_busy(nullptr));
      CHECK(ncclCommAbort(comm) == ncclSuccess);
      CHECK(download(data, 1) == std::vector{2});
    });
  }
}

TEST_CASE("ranks that disagree on a call hang") {
  on_ranks(2, {}, [](int rank) {
    ncclComm_t comm = join();
    int* data = upload(std::vector{1});
    REQUIRE(ncclAllReduce(data, data, 1, ncclInt32, rank == 0 ? ncclSum : ncclMax, comm, nullptr) ==
            ncclSuccess);
    CHECK(stays_busy(nullptr));
    CHECK(ncclCommAbort(comm) == ncclSuccess);
  });
}

TEST_CASE("a collective on host memory is a sticky error") {
  in_process({}, [] {
    int host = 1;
    REQUIRE(sum_one(&host, join(), nullptr) == ncclSuccess);
    CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  });
}

TEST_CASE("undefined use stops the process") {
  check_misuse("still launching", [] {
    ncclComm_t comm = join(false);
    cudaStream_t stream = new_stream();
    sum_one(upload(std::vector{1}), comm, stream);
    cudaStreamQuery(stream);
  });
  check_misuse("never called cudaSetDevice", [] {
    ncclComm_t comm = nullptr;
    start_joining(comm, true);
  });
  check_misuse("the stream is on device 7", [] {
    ncclComm_t comm = join();
    cudaSetDevice(7);
    sum_one(upload(std::vector{1}), comm, new_stream());
  });
  check_misuse("overlap", [] {
    ncclComm_t comm = join();
    int* data = upload(std::vector{1, 2, 3});
    ncclAllReduce(data, data + 1, 2, ncclInt32, ncclSum, comm, nullptr);
  });
  check_misuse("was destroyed", [] {
    ncclComm_t comm = join();
    ncclCommAbort(comm);
    ncclCommDestroy(comm);
  });
}

TEST_SUITE_END();
