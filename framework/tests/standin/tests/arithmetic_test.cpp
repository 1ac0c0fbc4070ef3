#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <set>

#include "tests/harness.hpp"

namespace {

// By number, since headers before 2.24 lack the name.
const auto float8_e4m3 = static_cast<ncclDataType_t>(10);

using Bytes = std::vector<std::uint8_t>;

/// Pairs every 16-bit pattern with a near and a far one, and compares with CUDA's own conversions.
template <class Half, class Raw>
void check_against_cuda(ncclDataType_t type) {
  on_ranks(2, {}, [&](int rank) {
    const auto pattern = [](int of_rank, unsigned i) {
      return static_cast<std::uint16_t>(of_rank == 0 ? i : i < 65536 ? i ^ (i * 40503 >> 20) : i * 40503);
    };
    const auto value = [](std::uint16_t bits) { return static_cast<float>(Half(Raw{bits})); };
    std::vector<std::uint16_t> input(std::size_t{2} << 16);
    for (unsigned i = 0; i < input.size(); ++i) input[i] = pattern(rank, i);
    ncclComm_t comm = join();
    for (const ncclRedOp_t op : {ncclSum, ncclProd}) {
      const auto output = all_reduce(comm, input, type, op);
      int wrong = 0;
      for (unsigned i = 0; i < input.size(); ++i) {
        const float a = value(pattern(0, i));
        const float b = value(pattern(1, i));
        const Raw expected = Half(op == ncclSum ? a + b : a * b);
        if (output[i] != expected.x) ++wrong;
      }
      CHECK(wrong == 0);
    }
  });
}

}  // namespace

TEST_SUITE_BEGIN("arithmetic");

TEST_CASE("sums are right at every size") {
  for (const int size : {1, 3, 8}) {
    on_ranks(size, {}, [&](int rank) {
      ncclComm_t comm = join();
      for (const std::size_t count : {1U, 7U, 65536U, 150001U}) {
        std::vector<int> input(count);
        std::vector<int> expected(count);
        for (std::size_t i = 0; i < count; ++i) {
          input[i] = static_cast<int>(i + 1) << rank;
          expected[i] = static_cast<int>(i + 1) * ((1 << size) - 1);
        }
        CHECK(all_reduce(comm, input, ncclInt32, ncclSum) == expected);
      }
    });
  }
}

TEST_CASE("integers wrap, and their average rounds the wrapped sum toward zero") {
  on_ranks(3, {}, [](int rank) {
    using Small = std::vector<std::int8_t>;
    ncclComm_t comm = join();
    const Small input{100, static_cast<std::int8_t>(rank == 0 ? -7 : 1)};
    CHECK(all_reduce(comm, input, ncclInt8, ncclSum) == Small{44, -5});
    CHECK(all_reduce(comm, input, ncclInt8, ncclAvg) == Small{14, -1});
    CHECK(all_reduce(comm, input, ncclInt8, ncclProd) == Small{64, -7});
    CHECK(all_reduce(comm, input, ncclInt8, ncclMin) == Small{100, -7});
    CHECK(all_reduce(comm, input, ncclUint8, ncclMax) == Small{100, -7});
  });
}

TEST_CASE("floats scale before they add, and NaN loses to numbers") {
  on_ranks(2, {}, [](int rank) {
    ncclComm_t comm = join();
    const std::vector huge{std::numeric_limits<float>::max()};
    CHECK(all_reduce(comm, huge, ncclFloat32, ncclAvg) == huge);
    const std::vector mixed(64, rank == 0 ? std::nan("") : 2.0);
    CHECK(all_reduce(comm, mixed, ncclFloat64, ncclMax) == std::vector(64, 2.0));
    CHECK(all_reduce(comm, mixed, ncclFloat64, ncclMin) == std::vector(64, 2.0));
  });
}

TEST_CASE("16-bit floats round as CUDA's do") {
  check_against_cuda<__half, __half_raw>(ncclFloat16);
  check_against_cuda<__nv_bfloat16, __nv_bfloat16_raw>(ncclBfloat16);
}

TEST_CASE("the order of a sum varies, but not between ranks") {
  on_ranks(3, {}, [](int rank) {
    ncclComm_t comm = join();
    const float input = std::vector{1e30F, -1e30F, 1.0F}[static_cast<std::size_t>(rank)];
    std::set<float> seen;
    for (std::size_t count = 1; count < 20; ++count) {
      const auto sums = all_reduce(comm, std::vector(count, input), ncclFloat32, ncclSum);
      CHECK(all_reduce(comm, sums, ncclFloat32, ncclMax) == sums);
      seen.insert(sums.front());
    }
    CHECK(seen == std::set{0.0F, 1.0F});
  });
}

TEST_CASE("PreMulSum reads a host scalar at creation and a device scalar at execution") {
  on_ranks(2, {}, [](int rank) {
    ncclComm_t comm = join();
    int scalar = rank + 1;
    int* on_device = upload(std::vector{0});
    ncclRedOp_t early = ncclSum;
    ncclRedOp_t late = ncclSum;
    REQUIRE(ncclRedOpCreatePreMulSum(&early, &scalar, ncclInt32, ncclScalarHostImmediate, comm) ==
            ncclSuccess);
    REQUIRE(ncclRedOpCreatePreMulSum(&late, on_device, ncclInt32, ncclScalarDevice, comm) == ncclSuccess);
    scalar = 5;
    REQUIRE(cudaMemcpy(on_device, &scalar, sizeof scalar, cudaMemcpyHostToDevice) == cudaSuccess);
    CHECK(all_reduce(comm, std::vector{10}, ncclInt32, early) == std::vector{30});
    CHECK(all_reduce(comm, std::vector{10}, ncclInt32, late) == std::vector{100});
    CHECK(ncclAllReduce(on_device, on_device, 1, ncclUint32, early, comm, nullptr) == ncclInvalidArgument);
    CHECK(ncclAllReduce(on_device, on_device, 1, ncclInt32, early, join(), nullptr) == ncclInvalidArgument);
    CHECK(ncclRedOpDestroy(early, comm) == ncclSuccess);
    CHECK(ncclRedOpDestroy(early, comm) == ncclInvalidArgument);
  });
}

TEST_CASE("float8 saturates, where it exists") {
  // 0x38 is 1, 0x40 is 2, and 0x7e is 448, the largest.
  on_ranks(2, {}, [](int) {
    CHECK(all_reduce(join(), Bytes{0x38, 0x7e}, float8_e4m3, ncclSum) == Bytes{0x40, 0x7e});
  });
  const auto check_refused = [](const Environment& environment, ncclRedOp_t op) {
    in_process(environment, [&] {
      auto* data = upload(Bytes{0});
      CHECK(ncclAllReduce(data, data, 1, float8_e4m3, op, join(), nullptr) == ncclInvalidArgument);
    });
  };
  check_refused({"STANDIN_NCCL_VERSION=22304"}, ncclSum);
  check_refused({"STANDIN_COMPUTE_CAPABILITY=8.9"}, ncclSum);
  check_refused({}, ncclAvg);
}

TEST_CASE("a lone rank's average misses the tail in the versions that do") {
  const auto check_missed = [](const char* version, std::size_t count, int missed) {
    in_process({std::string("STANDIN_NCCL_VERSION=") + version}, [&] {
      const auto output = all_reduce(join(), std::vector(count, 1.0F), ncclFloat32, ncclAvg);
      CHECK(std::ranges::count(output, 0.0F) == missed);
    });
  };
  check_missed("22809", 4096, 0);
  check_missed("22809", 4097, 1);
  check_missed("22809", 131072 + 31, 31);
  check_missed("22907", 4097, 0);
  check_missed("21805", 4097, 0);
}

TEST_SUITE_END();
