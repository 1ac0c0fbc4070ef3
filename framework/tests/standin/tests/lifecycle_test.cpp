#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/harness.hpp"

namespace {

std::pair<int, int> place_in(ncclComm_t comm) {
  std::pair place{-1, -1};
  REQUIRE(ncclCommUserRank(comm, &place.first) == ncclSuccess);
  REQUIRE(ncclCommCount(comm, &place.second) == ncclSuccess);
  return place;
}

std::ptrdiff_t entries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

/// Descriptors, threads, shared mappings and free device memory, once the threads that serve IDs have ended.
std::array<std::ptrdiff_t, 4> resources() {
  barrier();
  usleep(100'000);
  std::size_t free = 0;
  REQUIRE(cudaMemGetInfo(&free, nullptr) == cudaSuccess);
  std::ptrdiff_t mappings = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    mappings += line.find("dtest-standin") != std::string::npos ? 1 : 0;
  return {entries("/proc/self/fd"), entries("/proc/self/task"), mappings, static_cast<std::ptrdiff_t>(free)};
}

}  // namespace

TEST_SUITE_BEGIN("lifecycle");

TEST_CASE("a split orders by key, and a non-blocking one ends late") {
  on_ranks(4, {}, [](int rank) {
    ncclComm_t parent = join(false);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t child = parent;
    REQUIRE(ncclCommSplit(parent, rank == 3 ? NCCL_SPLIT_NOCOLOR : rank % 2, -rank, &child, &config) ==
            ncclSuccess);
    CHECK(child == nullptr);
    REQUIRE(settle(parent) == ncclSuccess);
    REQUIRE((child == nullptr) == (rank == 3));
    if (child != nullptr) {
      CHECK(place_in(child) == std::pair(rank == 0 ? 1 : 0, rank == 1 ? 1 : 2));
      CHECK(all_reduce(child, std::vector{rank}, ncclInt32, ncclSum) == std::vector{rank == 1 ? 1 : 2});
    }

    REQUIRE(ncclCommSplit(parent, 7, 0, &child, nullptr) == ncclSuccess);
    REQUIRE(settle(parent) == ncclSuccess);
    CHECK(place_in(child) == std::pair(rank, 4));
    CHECK(sum_one(upload(std::vector{1}), child, nullptr) == ncclInProgress);
  });
}

TEST_CASE("only the survivors shrink") {
  on_ranks(4, {}, [](int rank) {
    ncclComm_t parent = join();
    ncclComm_t child = nullptr;
    std::vector excluded{2, 0};
    CHECK(ncclCommShrink(parent, excluded.data(), 0, &child, nullptr, 0) == ncclInvalidArgument);
    const bool survives = rank % 2 == 1;
    CHECK(ncclCommShrink(parent, excluded.data(), 2, &child, nullptr, 0) ==
          (survives ? ncclSuccess : ncclInvalidArgument));
    CHECK(excluded == std::vector{0, 2});
    CHECK(all_reduce(parent, std::vector{1}, ncclInt32, ncclSum) == std::vector{4});
    if (!survives) return;
    CHECK(place_in(child) == std::pair(rank / 2, 2));
    REQUIRE(sum_one(upload(std::vector{1}), parent, nullptr) == ncclSuccess);
    REQUIRE(ncclCommShrink(parent, excluded.data(), 2, &child, nullptr, NCCL_SHRINK_ABORT) == ncclSuccess);
    CHECK(all_reduce(child, std::vector{rank}, ncclInt32, ncclSum) == std::vector{4});
  });
}

TEST_CASE("a registration ends once") {
  in_process({}, [] {
    ncclComm_t comm = join();
    void* handle = nullptr;
    REQUIRE(ncclCommRegister(comm, upload(std::vector{1}), sizeof(int), &handle) == ncclSuccess);
    CHECK(ncclCommDeregister(comm, handle) == ncclSuccess);
    CHECK(ncclCommDeregister(comm, handle) == ncclInvalidUsage);
    CHECK(ncclCommDeregister(comm, nullptr) == ncclSuccess);
  });
}

TEST_CASE("the log shows the options") {
  in_process({"NCCL_ALGO=Ring", "NCCL_PROTO=LL", "STANDIN_DEVICES=1"}, [] {
    const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("log", 0));
    setenv("STANDIN_LOG", path.c_str(), 1);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.commName = "x";
    config.trafficClass = 3;
    config.maxCTAs = 100;
    ncclComm_t comm = nullptr;
    REQUIRE(ncclCommInitRankConfig(&comm, 1, shared_id(), 0, &config) == ncclSuccess);
    std::ifstream log(path);
    std::string line;
    std::getline(log, line);
    CHECK(line ==
          "communicator rank=0 ranks=1 blocking=1 name=x traffic_class=3 max_ctas=64 algo=Ring proto=LL");
  });
}

TEST_CASE("communicators leak nothing") {
  on_ranks(2, {}, [](int rank) {
    int* data = nullptr;
    const auto cycle = [&] {
      ncclComm_t parent = join(false);
      if (data == nullptr) data = upload(std::vector{0});
      ncclComm_t child = nullptr;
      REQUIRE(ncclCommSplit(parent, 0, 0, &child, nullptr) == ncclSuccess);
      REQUIRE(settle(parent) == ncclSuccess);
      sum_one(data, child, nullptr);
      REQUIRE(settle(child) == ncclSuccess);
      REQUIRE(ncclCommDestroy(child) == ncclSuccess);
      // Rank 1 stops polling early, so this split is often abandoned while its ID is being served.
      REQUIRE(ncclCommSplit(parent, 0, 0, &child, nullptr) == ncclSuccess);
      ncclResult_t state = ncclSuccess;
      for (int polls = 0; polls < 4; ++polls) {
        if (polls == 2) barrier();
        if (rank == 0 || polls < 2) ncclCommGetAsyncError(parent, &state);
      }
      REQUIRE(ncclCommAbort(parent) == ncclSuccess);
    };
    for (int i = 0; i < 10; ++i) cycle();
    const auto before = resources();
    const std::size_t heap = mallinfo2().uordblks;
    for (int i = 0; i < 100; ++i) cycle();
    CHECK(resources() == before);
    CHECK(mallinfo2().uordblks < heap + 32'768);
  });
}

TEST_CASE("2.23 leaks a descriptor for each buffer that a peer imports") {
  const auto check = [](const Environment& environment, int leaked) {
    on_ranks(2, environment, [&](int) {
      const auto before = resources();
      ncclCommDestroy(join());
      CHECK(resources()[0] == before[0] + leaked);
    });
  };
  check({nccl_version(22304), "NCCL_RUNTIME_CONNECT=0"}, 1);
  check({nccl_version(22304), "NCCL_RUNTIME_CONNECT=0", "NCCL_P2P_DISABLE=1"}, 0);
  check({nccl_version(22403), "NCCL_RUNTIME_CONNECT=0"}, 0);
}

TEST_CASE("device memory moves in pages, and stays in use while a peer maps it") {
  on_ranks(2, {}, [](int rank) {
    ncclComm_t comm = join();
    const auto pages = [] {
      std::size_t free = 0;
      std::size_t total = 0;
      REQUIRE(cudaMemGetInfo(&free, &total) == cudaSuccess);
      return static_cast<double>(total - free) / (2 << 20);
    };
    all_reduce(comm, std::vector{1}, ncclInt32, ncclSum);
    CHECK(pages() == 2);
    ncclCommFinalize(comm);
    if (rank == 0) ncclCommDestroy(comm);
    CHECK(pages() == 2);
    barrier();
    if (rank == 1) ncclCommDestroy(comm);
    barrier();
    CHECK(pages() == 1);
  });
}

TEST_CASE("registration is heeded only for NCCL's own memory, on NVLS or Simple") {
  const auto logged = [](const Environment& environment, bool from_nccl, std::size_t count, bool in_place,
                         const std::string& expected) {
    on_ranks(3, environment, [&](int rank) {
      const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("log", 0));
      setenv("STANDIN_LOG", path.c_str(), 1);
      ncclComm_t comm = join();
      void* block = nullptr;
      void* handle = nullptr;
      REQUIRE((from_nccl ? ncclMemAlloc(&block, 8 * count) == ncclSuccess
                         : cudaMalloc(&block, 8 * count) == cudaSuccess));
      REQUIRE(ncclCommRegister(comm, block, 8 * count, &handle) == ncclSuccess);
      int* data = static_cast<int*>(block);
      REQUIRE(ncclAllReduce(data, data + (in_place ? 0 : count), count, ncclInt32, ncclSum, comm, nullptr) ==
              ncclSuccess);
      CHECK((cudaFree(block) == cudaSuccess) == !from_nccl);
      CHECK((ncclMemFree(block) == ncclSuccess) == from_nccl);
      std::ifstream log(path);
      std::string line;
      std::getline(std::getline(log, line), line);
      if (rank == 0)
        CHECK(line == (expected.empty() ? "" : "registered rank=0 function=AllReduce path=" + expected));
    });
  };
  logged({}, true, 300'000, true, "NVLS/Simple");
  logged({}, false, 300'000, true, "");
  logged({}, true, 1, false, "");
  logged({"NCCL_PROTO=Simple"}, true, 1, false, "Ring/Simple");
  logged({"NCCL_PROTO=Simple"}, true, 1, true, "");
  logged({"NCCL_PROTO=Simple", nccl_version(22203)}, true, 1, false, "");
}

TEST_CASE("leak_destroy leaks a descriptor and device memory") {
  in_process({"STANDIN_FAULT=leak_destroy"}, [] {
    ncclCommDestroy(join());
    auto expected = resources();
    expected[0] += 1;
    expected[3] -= 2 << 20;
    ncclCommDestroy(join());
    CHECK(resources() == expected);
  });
}

TEST_SUITE_END();
