// What only some versions of NCCL do.

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/harness.hpp"

namespace {

enum class Earlier { collective, message, joined_collective };

/// The status of a blocking all-reduce that follows a call on a non-blocking communicator.
int status_after(int version, Earlier earlier) {
  const auto body = [&](int rank) {
    ncclComm_t blocking = join();
    ncclComm_t other = join(false);
    int* data = upload(std::vector{1});
    if (earlier != Earlier::message) {
      sum_one(data, other, nullptr);
    } else if (rank == 0) {
      ncclSend(data, 1, ncclInt32, 1, other, nullptr);
    } else {
      ncclRecv(data, 1, ncclInt32, 0, other, nullptr);
    }
    REQUIRE(settle(other) == ncclSuccess);
    int count = 0;
    if (earlier == Earlier::joined_collective) ncclCommCount(other, &count);
    CHECK(sum_one(data, blocking, nullptr) == ncclSuccess);
  };
  return outcome_on_ranks(2, {nccl_version(version)}, body).status;
}

}  // namespace

TEST_SUITE_BEGIN("version");

TEST_CASE("2.19 to 2.25 crash unless a non-blocking operation is joined") {
  CHECK(status_after(22304, Earlier::collective) == -SIGSEGV);
  CHECK(status_after(22501, Earlier::collective) == -SIGSEGV);
  CHECK(status_after(22501, Earlier::joined_collective) == 0);
  CHECK(status_after(22602, Earlier::collective) == 0);
  CHECK(status_after(22203, Earlier::collective) == 0);
  CHECK(status_after(22203, Earlier::message) == -SIGSEGV);
  CHECK(status_after(21805, Earlier::message) == 0);
}

TEST_CASE("2.18.1 remembers a non-blocking group until ncclGroupStart") {
  const auto check = [](int version, bool starts_group, ncclResult_t expected) {
    in_process({nccl_version(version)}, [&] {
      ncclComm_t blocking = join();
      join(false);
      if (starts_group) CHECK((ncclGroupStart() == ncclSuccess && ncclGroupEnd() == ncclSuccess));
      CHECK(ncclCommFinalize(blocking) == expected);
    });
  };
  check(21801, false, ncclInvalidArgument);
  check(21801, true, ncclSuccess);
  check(21803, false, ncclSuccess);
}

TEST_CASE("2.19 registers only NCCL's own memory where NVLS exists") {
  const auto check = [](const Environment& environment, ncclResult_t expected) {
    on_ranks(3, environment, [&](int) {
      ncclComm_t comm = join();
      void* block = nullptr;
      void* handle = nullptr;
      CHECK(ncclCommRegister(comm, upload(std::vector{1}), 4, &handle) == expected);
      REQUIRE(ncclMemAlloc(&block, 4) == ncclSuccess);
      CHECK(ncclCommRegister(comm, block, 4, &handle) == ncclSuccess);
    });
  };
  check({nccl_version(21904)}, ncclInvalidArgument);
  check({nccl_version(21904), "STANDIN_NVLS=0"}, ncclSuccess);
  check({nccl_version(22005)}, ncclSuccess);
  in_process({nccl_version(21805)}, [] {
    void* block = nullptr;
    CHECK(ncclMemAlloc(&block, 4) == ncclInvalidUsage);
  });
}

TEST_CASE("from 2.28.3 connecting NVLS breaks a capture that is not relaxed") {
  const auto check = [](int version, const std::string& algorithm, cudaStreamCaptureMode mode, bool works) {
    on_ranks(3, {nccl_version(version), "NCCL_ALGO=" + algorithm}, [&](int) {
      ncclComm_t comm = join();
      int* data = upload(std::vector{1});
      cudaStream_t stream = new_stream();
      cudaGraph_t graph = nullptr;
      REQUIRE(cudaStreamBeginCapture(stream, mode) == cudaSuccess);
      CHECK(sum_one(data, comm, stream) == (works ? ncclSuccess : ncclUnhandledCudaError));
      CHECK(cudaStreamEndCapture(stream, &graph) ==
            (works ? cudaSuccess : cudaErrorStreamCaptureInvalidated));
    });
  };
  check(22803, "NVLS", cudaStreamCaptureModeThreadLocal, false);
  check(22803, "NVLS", cudaStreamCaptureModeGlobal, false);
  check(22803, "NVLS", cudaStreamCaptureModeRelaxed, true);
  check(22803, "Ring", cudaStreamCaptureModeThreadLocal, true);
  check(22707, "NVLS", cudaStreamCaptureModeThreadLocal, true);
}

TEST_CASE("from 2.31.2 a destroy waits for a rank of its host that aborts") {
  const auto status = [](int version, bool aborts) {
    const auto body = [&](int rank) {
      ncclComm_t comm = join();
      if (version >= 23102 && aborts) ualarm(200'000, 0);
      CHECK((rank == 1 && aborts ? ncclCommAbort(comm) : ncclCommDestroy(comm)) == ncclSuccess);
    };
    return outcome_on_ranks(2, {nccl_version(version)}, body).status;
  };
  CHECK(status(23007, true) == 0);
  CHECK(status(23102, false) == 0);
  CHECK(status(23102, true) == -SIGALRM);
}

TEST_CASE("from 2.23 a destroy, and often an abort, waits for the other ranks of its host") {
  // Rank 1 ends its communicator only after rank 0's call has returned.
  const auto waits = [](const Environment& environment, ncclResult_t (*end)(ncclComm_t)) {
    const auto body = [&](int rank) {
      ncclComm_t comm = join();
      all_reduce(comm, std::vector{1}, ncclInt32, ncclSum);
      barrier();
      if (rank == 0) {
        ualarm(900'000, 0);
        end(comm);
        ualarm(0, 0);
      }
      barrier();
      if (rank == 1) end(comm);
    };
    const int status = outcome_on_ranks(2, environment, body).status;
    CHECK((status == 0 || status == -SIGALRM));
    return status != 0;
  };
  CHECK(!waits({nccl_version(22203)}, ncclCommDestroy));
  CHECK(waits({nccl_version(22809)}, ncclCommDestroy));
  CHECK(!waits({nccl_version(22203)}, ncclCommAbort));
  CHECK(waits({nccl_version(22304)}, ncclCommAbort));
  CHECK(!waits({nccl_version(23102)}, ncclCommAbort));
  CHECK(waits({nccl_version(23102), "NCCL_CUMEM_HOST_ENABLE=0"}, ncclCommAbort));
  CHECK(waits({nccl_version(23207)}, ncclCommAbort));
}

TEST_CASE("an abort does not wait for a process that has ended") {
  on_ranks(2, {nccl_version(23207)}, [](int rank) {
    ncclComm_t comm = join();
    all_reduce(comm, std::vector{1}, ncclInt32, ncclSum);
    if (rank == 0) CHECK(ncclCommAbort(comm) == ncclSuccess);
    std::_Exit(EXIT_SUCCESS);
  });
}

TEST_SUITE_END();
