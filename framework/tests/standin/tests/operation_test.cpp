#include <array>
#include <cstdlib>

#include "tests/harness.hpp"

namespace {

using Ints = std::vector<int>;

/// `count` numbers from `first` up, `step` apart.
Ints ramp(int first, std::size_t count, int step = 1) {
  Ints values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = first + step * static_cast<int>(i);
  return values;
}

Ints joined(const std::function<Ints(int)>& block) {
  Ints all;
  for (int rank = 0; rank < 3; ++rank) {
    const Ints part = block(rank);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

void check_result(ncclResult_t result, const int* output, const Ints& expected) {
  REQUIRE(result == ncclSuccess);
  CHECK((download(output, expected.size()) == expected));
}

/// On three ranks, with rank 1 as the root. Rank r's input counts up from 1000 r.
void check_collectives(ncclComm_t comm, int rank, std::size_t count, bool in_place) {
  const int own = rank * static_cast<int>(count);
  const bool root = rank == 1;
  const Ints gathered = joined([&](int r) { return ramp(1000 * r, count); });
  const auto type = ncclInt32;
  int* in = nullptr;
  int* out = nullptr;
  const auto prepare = [&](int input_offset, int output_offset) {
    Ints input(static_cast<std::size_t>(input_offset));
    for (const int value : ramp(1000 * rank, 3 * count)) input.push_back(value);
    int* base = upload(input);
    in = base + input_offset;
    out = in_place ? base + output_offset : upload(Ints(3 * count));
  };

  prepare(0, 0);
  check_result(ncclBroadcast(root ? in : nullptr, out, count, type, 1, comm, nullptr), out,
               ramp(1000, count));
  prepare(0, 0);
  const Ints before = download(out, count);
  check_result(ncclReduce(in, rank == 0 ? nullptr : out, count, type, ncclSum, 1, comm, nullptr), out,
               root ? ramp(3000, count, 3) : before);
  prepare(own, 0);
  check_result(ncclAllGather(in, out, count, type, comm, nullptr), out, gathered);
  prepare(own, 0);
  check_result(ncclGather(in, root ? out : nullptr, count, type, 1, comm, nullptr), out,
               root ? gathered : Ints());
  prepare(0, own);
  check_result(ncclReduceScatter(in, out, count, type, ncclAvg, comm, nullptr), out, ramp(1000 + own, count));
  prepare(0, own);
  check_result(ncclScatter(root ? in : nullptr, out, count, type, 1, comm, nullptr), out,
               ramp(1000 + own, count));
  if (in_place) return;
  prepare(0, 0);
  check_result(ncclAlltoAll(in, out, count, type, comm, nullptr), out,
               joined([&](int r) { return ramp(1000 * r + own, count); }));
}

ncclResult_t send_one(const int* data, int peer, ncclComm_t comm) {
  return ncclSend(data, 1, ncclInt32, peer, comm, nullptr);
}
ncclResult_t receive_one(int* data, int peer, ncclComm_t comm) {
  return ncclRecv(data, 1, ncclInt32, peer, comm, nullptr);
}

/// Two ranks, whose channels are connected.
void on_pair(const Environment& environment,
             const std::function<void(ncclComm_t, int peer, int* data)>& body) {
  on_ranks(2, environment, [&](int rank) {
    ncclComm_t comm = join();
    ncclGroupStart();
    ncclSend(nullptr, 0, ncclInt32, 1 - rank, comm, nullptr);
    ncclRecv(nullptr, 0, ncclInt32, 1 - rank, comm, nullptr);
    REQUIRE(ncclGroupEnd() == ncclSuccess);
    body(comm, 1 - rank, upload(Ints{rank + 1, 0}));
  });
}

void check_hangs(ncclResult_t result, ncclComm_t comm) {
  REQUIRE(result == ncclSuccess);
  CHECK(stays_busy(nullptr));
  CHECK(ncclCommAbort(comm) == ncclSuccess);
}

bool last_error_has(const char* text) {
  return std::string(ncclGetLastError(nullptr)).find(text) != std::string::npos;
}

}  // namespace

TEST_SUITE_BEGIN("operation");

TEST_CASE("every collective, in place and not, in one chunk and in several") {
  on_ranks(3, {}, [](int rank) {
    ncclComm_t comm = join();
    for (const std::size_t count : {1U, 70'001U}) {
      for (const bool in_place : {false, true}) check_collectives(comm, rank, count, in_place);
    }
  });
}

TEST_CASE("roots, versions and float8 are checked") {
  on_ranks(2, {"STANDIN_NCCL_VERSION=22707", "STANDIN_COMPUTE_CAPABILITY=8.0"}, [](int) {
    ncclComm_t comm = join();
    int* data = upload(Ints(2));
    const auto float8 = static_cast<ncclDataType_t>(10);
    CHECK(ncclBroadcast(nullptr, nullptr, 0, ncclInt32, 1, comm, nullptr) == ncclSuccess);
    CHECK(ncclBroadcast(nullptr, nullptr, 0, ncclInt32, 2, comm, nullptr) == ncclInvalidArgument);
    CHECK(send_one(data, -1, comm) == ncclInvalidArgument);
    CHECK(ncclGather(data, data, 1, ncclInt32, 0, comm, nullptr) == ncclInvalidUsage);
    CHECK(ncclReduce(data, data, 1, float8, ncclSum, 0, comm, nullptr) == ncclInvalidArgument);
    CHECK(ncclBroadcast(data, data, 1, float8, 0, comm, nullptr) == ncclSuccess);
  });
}

TEST_CASE("a lone rank's reduce-scatter misses the tail too") {
  in_process({}, [] {
    float* out = upload(std::vector<float>(4097));
    REQUIRE(ncclReduceScatter(upload(std::vector(4097, 1.0F)), out, 4097, ncclFloat32, ncclAvg, join(),
                              nullptr) == ncclSuccess);
    CHECK(download(out + 4095, 2) == std::vector{1.0F, 0.0F});
  });
}

TEST_CASE("overlap other than in place is misuse") {
  check_misuse("overlap", [] {
    ncclComm_t comm = join();
    int* data = upload(Ints(2));
    ncclAllGather(data, data, 1, ncclInt32, comm, nullptr);
  });
  check_misuse("overlap", [] {
    ncclComm_t comm = join();
    int* data = upload(Ints(2));
    ncclAlltoAll(data, data, 1, ncclInt32, comm, nullptr);
  });
}

TEST_CASE("operations that do not match hang") {
  on_pair({}, [](ncclComm_t comm, int peer, int* data) {
    check_hangs(ncclBroadcast(data, data, 1, ncclInt32, peer, comm, nullptr), comm);
  });
  on_pair({}, [](ncclComm_t comm, int peer, int* data) {
    check_hangs(
        peer == 0 ? sum_one(data, comm, nullptr) : ncclBroadcast(data, data, 1, ncclInt32, 0, comm, nullptr),
        comm);
  });
  on_pair({}, [](ncclComm_t comm, int peer, int* data) {
    check_hangs(peer == 0 ? send_one(data, 0, comm) : ncclRecv(data, 2, ncclInt32, 1, comm, nullptr), comm);
  });
  on_pair({}, [](ncclComm_t comm, int peer, int* data) {
    REQUIRE(send_one(data, peer, comm) == ncclSuccess);
    check_hangs(receive_one(data + 1, peer, comm), comm);
  });
}

TEST_CASE("a group exchanges in order with every peer, beside collectives on other streams") {
  on_ranks(3, {}, [](int rank) {
    constexpr std::size_t large = 70'001;
    const std::array comms{join(false), join(false)};
    const std::array streams{new_stream(), new_stream()};
    const int* in = upload(ramp(1000 * rank, large + 1));
    int* out = upload(Ints(3 * (large + 1)));
    int* sums = upload(Ints{1, 2});
    REQUIRE(cudaMemsetAsync(sums, 0, sizeof(int), streams[1]) == cudaSuccess);
    ncclGroupStart();
    for (int peer = 0; peer < 3; ++peer) {
      int* block = out + static_cast<std::size_t>(peer) * (large + 1);
      ncclGroupStart();
      ncclRecv(block, large, ncclInt32, peer, comms[0], streams[0]);
      ncclRecv(block + large, 1, ncclInt32, peer, comms[0], streams[0]);
      ncclSend(in, large, ncclInt32, peer, comms[0], streams[0]);
      ncclSend(in + large, 1, ncclInt32, peer, comms[0], streams[0]);
      ncclGroupEnd();
    }
    sum_one(sums, comms[0], streams[1]);
    sum_one(sums + 1, comms[1], streams[1]);
    REQUIRE(ncclGroupEnd() == ncclInProgress);
    for (ncclComm_t comm : comms) REQUIRE(settle(comm) == ncclSuccess);
    REQUIRE(cudaStreamSynchronize(streams[1]) == cudaSuccess);
    CHECK(download(sums, 2) == Ints{0, 6});
    CHECK((download(out, 3 * (large + 1)) == joined([](int r) { return ramp(1000 * r, large + 1); })));
  });
}

TEST_CASE("a send to oneself needs its receive in the group") {
  in_process({}, [] {
    ncclComm_t comm = join();
    CHECK(send_one(upload(Ints{1}), 0, comm) == ncclInvalidUsage);
    comm = join(false);
    CHECK(send_one(upload(Ints{1}), 0, comm) == ncclInProgress);
    CHECK(settle(comm) == ncclInvalidUsage);
  });
}

TEST_CASE("algorithm and protocol are read at each creation") {
  on_pair({"NCCL_ALGO=tree"}, [](ncclComm_t comm, int, int* data) {
    const auto broadcast = [&](ncclComm_t on) {
      return ncclBroadcast(data, data, 1, ncclInt32, 0, on, nullptr);
    };
    CHECK(broadcast(comm) == ncclInvalidUsage);
    CHECK(last_error_has("no algorithm/protocol available for function Broadcast"));
    CHECK(sum_one(data, comm, nullptr) == ncclSuccess);
    setenv("NCCL_ALGO", "^Tree;allreduce:NVLSTree,PAT", 1);
    ncclComm_t second = join();
    CHECK(broadcast(second) == ncclSuccess);
    CHECK(sum_one(data, second, nullptr) == ncclInvalidUsage);
    unsetenv("NCCL_ALGO");
    CHECK(broadcast(comm) == ncclInternalError);
    setenv("NCCL_PROTO", "LL64", 1);
    CHECK(start_joining(second, true) == ncclInvalidUsage);
  });
  in_process({"NCCL_PROTO=LL64"}, [] { join(); });
}

TEST_CASE("wrong data strikes other operations too") {
  // Rank 0's output of an all-gather of 1 and 2 into three zeros.
  const auto check = [](const std::string& fault, const std::function<bool(const Ints&)>& is_expected) {
    INFO(fault);
    on_pair({"NCCL_PROTO=LL", "STANDIN_FAULT=" + fault}, [&](ncclComm_t comm, int peer, int* data) {
      int* out = upload(Ints(3));
      REQUIRE(ncclAllGather(data, out, 1, ncclInt32, comm, nullptr) == ncclSuccess);
      const Ints result = download(out, 3);
      if (peer == 1) CHECK(is_expected(result));
    });
  };
  const auto is = [](const Ints& expected) {
    return [expected](const Ints& got) { return got == expected; };
  };
  check("flip_bit,call=3", is({1, 0x40000002, 0}));
  check("drop_rank,rank=0", is({0, 2, 0}));
  check("short_write,proto=ll", is({1, 0, 0}));
  check("short_write,proto=LL128", is({1, 2, 0}));
  check("stray_write", is({1, 2, -1}));
  check("bad_block,rank=0", [](const Ints& got) { return got[0] == 1 && got[1] != 2 && got[2] == 0; });
  on_pair({"STANDIN_FAULT=stray_write"}, [](ncclComm_t comm, int peer, int* data) {
    check_result(peer == 0 ? send_one(data, 0, comm) : receive_one(data, 1, comm), data,
                 {2, peer == 0 ? 0 : -1});
  });
  on_pair({"STANDIN_FAULT=no_scale"}, [](ncclComm_t comm, int, int*) {
    CHECK(all_reduce(comm, std::vector{2.0F}, ncclFloat32, ncclAvg) == std::vector{4.0F});
  });
  on_pair({"STANDIN_FAULT=stream_order", "NCCL_RUNTIME_CONNECT=0"}, [](ncclComm_t comm, int, int* data) {
    REQUIRE(cudaMemsetAsync(data, 0, sizeof(int), nullptr) == cudaSuccess);
    check_result(sum_one(data, comm, nullptr), data, {3});
  });
}

TEST_SUITE_END();
