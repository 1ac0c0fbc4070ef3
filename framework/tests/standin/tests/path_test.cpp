#include <cstdlib>

#include "tests/harness.hpp"

namespace {

struct Probe {
  std::string function;
  std::size_t bytes;     ///< Of the larger buffer.
  std::string expected;  ///< A part of rank 0's log.
  ncclRedOp_t op = ncclSum;
  ncclResult_t result = ncclSuccess;
};

ncclResult_t call_probe(const Probe& probe, std::size_t ranks, ncclComm_t comm, cudaStream_t stream,
                        char* input, char* output) {
  const std::size_t count = probe.bytes / sizeof(float);
  if (probe.function == "AllReduce")
    return ncclAllReduce(input, output, count, ncclFloat32, probe.op, comm, stream);
  if (probe.function == "Broadcast") return ncclBroadcast(input, output, count, ncclFloat32, 0, comm, stream);
  return ncclReduceScatter(input, output, count / ranks, ncclFloat32, probe.op, comm, stream);
}

/// The calls are only captured, so that their size costs nothing.
void check_paths(int ranks, int hosts, Environment environment, const std::vector<Probe>& probes) {
  environment.insert(environment.end(),
                     {"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=TUNING", "NCCL_RUNTIME_CONNECT=0"});
  on_ranks(ranks, environment, [&](int rank) {
    setenv("STANDIN_HOST", std::to_string(rank * hosts / ranks).c_str(), 1);
    NcclLog log;
    ncclComm_t comm = join();
    cudaStream_t stream = new_stream();
    char* data = upload(std::vector<char>(1));
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) == cudaSuccess);
    for (const Probe& probe : probes) {
      log.take();
      CHECK(call_probe(probe, static_cast<std::size_t>(ranks), comm, stream, data, data + probe.bytes) ==
            probe.result);
      if (rank == 0) check_has(log.take(), probe.expected);
    }
  });
}

}  // namespace

TEST_SUITE_BEGIN("path");

TEST_CASE("the switch points on one host") {
  check_paths(4, 1, {},
              {{"AllReduce", 1'149'996, "RING proto LL "},
               {"AllReduce", 1'150'000, "NVLS proto SIMPLE"},
               {"AllReduce", 3'599'996, "RING proto LL ", ncclMax},
               {"AllReduce", 3'600'000, "RING proto LL128", ncclAvg},
               {"AllReduce", 36'000'000, "RING proto SIMPLE", ncclProd},
               {"ReduceScatter", 4'599'984, "RING proto LL "},
               {"ReduceScatter", 4'600'000, "RING proto LL128"},
               {"ReduceScatter", 23'000'000, "RING proto SIMPLE"},
               {"Broadcast", 1'080'000, "RING proto SIMPLE"}});
  check_paths(4, 1, {"STANDIN_NVLS=0"}, {{"AllReduce", 4'000'000, "RING proto LL128"}});
  check_paths(2, 1, {}, {{"AllReduce", 4'000'000, "RING proto LL128"}});
  check_paths(4, 1, {"STANDIN_NVLINK=0"}, {{"AllReduce", 4'000'000, "RING proto SIMPLE"}});
  check_paths(2, 1, {"STANDIN_NVLINK=0", "NCCL_PROTO=^LL"}, {{"AllReduce", 4, "RING proto LL128"}});
}

TEST_CASE("the switch points on several hosts") {
  check_paths(6, 2, {},
              {{"AllReduce", 4, "TREE proto LL "},
               {"AllReduce", 250'000, "TREE proto LL128"},
               {"AllReduce", 2'000'000, "NVLS_TREE proto SIMPLE"},
               {"AllReduce", 3'800'000, "RING proto LL128", ncclMax},
               {"AllReduce", 73'000'000, "RING proto SIMPLE", ncclMax},
               {"ReduceScatter", 1'200'000, "RING proto LL128"},
               {"Broadcast", 193'000'000, "RING proto LL128"}});
  check_paths(2, 2, {},
              {{"ReduceScatter", 1'200'000, "PAT proto SIMPLE"},
               {"ReduceScatter", 1'200'000, "RING proto LL128", ncclAvg}});
  check_paths(2, 2, {"STANDIN_NET=Socket"}, {{"AllReduce", 250'000, "TREE proto SIMPLE"}});
}

TEST_CASE("a forced algorithm that cannot run falls back or is refused, by version") {
  const auto max_on_nvls = [](int version, const std::string& expected, ncclResult_t result) {
    check_paths(3, 1, {"NCCL_ALGO=NVLS", nccl_version(version)},
                {{"AllReduce", 4, expected, ncclMax, result}});
  };
  max_on_nvls(21805, "WARN Error : no algorithm/protocol available\n", ncclInternalError);
  max_on_nvls(22304, "Algo 1 proto 0", ncclSuccess);
  max_on_nvls(
      22403,
      "WARN Error : no algorithm/protocol available for function AllReduce with datatype ncclFloat32. "
      "NCCL_ALGO was set to NVLS.",
      ncclInvalidUsage);
  max_on_nvls(23003, "WARN No algorithm/protocol available for", ncclInvalidUsage);
  max_on_nvls(23207, "WARN No algorithm/protocol nor symKernelId available for", ncclInvalidUsage);
  check_paths(3, 1, {"NCCL_ALGO=NVLS"},
              {{"AllReduce", 4, "NVLS proto"}, {"ReduceScatter", 12, "NVLS proto"}});
  check_paths(2, 1, {"NCCL_ALGO=CollNetChain"},
              {{"AllReduce", 4, "no algorithm", ncclSum, ncclInvalidUsage}});
  check_paths(2, 1, {"NCCL_ALGO=Tree", "NCCL_PROTO=Simple", nccl_version(22105)},
              {{"AllReduce", 4, "Algo 0 proto 2"}, {"Broadcast", 4, "Algo 1 proto 0"}});
  check_paths(2, 1, {"NCCL_ALGO=Tree,typo", "NCCL_PROTO=Simple", nccl_version(22203)},
              {{"Broadcast", 4, "Algo 1 proto 2"}});
}

TEST_CASE("like calls in a group are tuned as one") {
  for (const int version : {22304, 22403}) {
    on_ranks(2, {"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=TUNING", nccl_version(version)}, [&](int rank) {
      NcclLog log;
      ncclComm_t comm = join();
      char* data = upload(std::vector<char>(600'000));
      ncclGroupStart();
      for (const std::size_t bytes : {600'000U, 500'000U, 1U})
        ncclBroadcast(data, data, bytes, ncclInt8, 0, comm, nullptr);
      REQUIRE(ncclGroupEnd() == ncclSuccess);
      download(data, 1);
      if (rank != 0) return;
      const std::string text = log.take();
      CHECK(has(text, version < 22400 ? " 1100000 Bytes -> Algo 1 proto 2"
                                      : " 500000 Bytes -> Algo RING proto SIMPLE"));
      CHECK(has(text, version < 22400 ? " 1 Bytes -> Algo 1 proto 0" : " 1 Bytes -> Algo RING proto LL "));
    });
  }
}

TEST_CASE("a fault can be held to one path") {
  on_ranks(3, {"STANDIN_FAULT=short_write,path=nvls/simple"}, [](int) {
    ncclComm_t comm = join();
    CHECK(all_reduce(comm, std::vector(1000, 1), ncclInt32, ncclSum).back() == 3);
    CHECK(all_reduce(comm, std::vector(300'000, 1), ncclInt32, ncclSum).back() == 0);
    CHECK(all_reduce(comm, std::vector(300'000, 1), ncclInt32, ncclProd).back() == 1);
  });
  CHECK(outcome_of({"STANDIN_FAULT=flip_bit,path=Ring"}, [] { join(); }).status == 78);
}

TEST_CASE("only NVLS flushes subnormals") {
  on_ranks(3, {}, [](int rank) {
    ncclComm_t comm = join();
    const auto sum = [&](std::size_t count, float first, float second) {
      const float own = rank == 0 ? first : second;
      return all_reduce(comm, std::vector(count, rank == 2 ? 0 : own), ncclFloat32, ncclSum).back();
    };
    CHECK(sum(1000, 0x1p-127F, 0x1p-127F) == 0x1p-126F);
    CHECK(sum(300'000, 0x1p-127F, 0x1p-127F) == 0);
    CHECK(sum(300'000, 0x1.8p-126F, -0x1p-126F) == 0);
    CHECK(sum(300'000, 0x1p-126F, 0x1p-126F) == 0x1p-125F);
  });
}

TEST_SUITE_END();
