#include <sysexits.h>

#include <array>
#include <csignal>

#include "tests/harness.hpp"

namespace {

std::vector<std::string> bus_ids() {
  std::vector<std::string> ids;
  int count = 0;
  cudaGetDeviceCount(&count);
  for (int device = 0; device < count; ++device) {
    std::array<char, 13> id{};
    REQUIRE(cudaDeviceGetPCIBusId(id.data(), id.size(), device) == cudaSuccess);
    ids.emplace_back(id.data());
  }
  return ids;
}

}  // namespace

TEST_SUITE_BEGIN("device");

TEST_CASE("the harness sees an assertion fail in a child") {
  const Outcome outcome = outcome_of({}, [] { CHECK(bus_ids().empty()); });
  CHECK(outcome.status == 1);
  CHECK(outcome.output.find("bus_ids().empty()") != std::string::npos);
}

TEST_CASE("devices are as the settings say") {
  in_process({"STANDIN_UUIDS=GPU-7f000000-0000-0000-0000-000000000001", "STANDIN_COMPUTE_CAPABILITY=8.6",
              "STANDIN_MEMORY=1000"},
             [] {
               cudaDeviceProp properties;
               REQUIRE(cudaGetDeviceProperties(&properties, 0) == cudaSuccess);
               CHECK(std::string(properties.name) == "dtest stand-in (not a GPU)");
               CHECK(properties.uuid.bytes[0] == 0x7f);
               CHECK(10 * properties.major + properties.minor == 86);
               CHECK(cudaSetDevice(1) == cudaErrorInvalidDevice);
               CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
               CHECK(cudaGetLastError() == cudaSuccess);

               void* data = upload(std::vector<char>(600));
               void* more = nullptr;
               std::size_t free = 0;
               std::size_t total = 0;
               CHECK(cudaMemGetInfo(&free, &total) == cudaSuccess);
               CHECK((free == 0 && total == 1000));
               CHECK(cudaMalloc(&more, 600) == cudaErrorMemoryAllocation);
               CHECK(cudaFree(data) == cudaSuccess);
               CHECK(cudaFree(data) == cudaErrorInvalidValue);
               CHECK(cudaMalloc(&more, 600) == cudaSuccess);
             });
}

TEST_CASE("CUDA_VISIBLE_DEVICES renumbers, and ends at a bad entry") {
  using Ids = std::vector<std::string>;
  in_process({}, [] { CHECK(bus_ids().size() == 8); });
  in_process({"CUDA_VISIBLE_DEVICES=2,0,9,1"},
             [] { CHECK(bus_ids() == Ids{"0000:1C:00.0", "0000:1A:00.0"}); });
  in_process({"STANDIN_UUIDS=aa000000000000000000000000000000,ab000000000000000000000000000000",
              "CUDA_VISIBLE_DEVICES=GPU-ab,GPU-a"},
             [] { CHECK(bus_ids() == Ids{"0000:1B:00.0"}); });
}

TEST_CASE("without a usable device, the count stays unwritten") {
  const auto check = [](const char* setting, cudaError_t error) {
    in_process({setting}, [&] {
      int count = -1;
      CHECK(cudaGetDeviceCount(&count) == error);
      CHECK(count == -1);
      ncclComm_t comm = nullptr;
      CHECK(start_joining(comm, true) == ncclUnhandledCudaError);
      CHECK(std::string(ncclGetLastError(nullptr)).find(cudaGetErrorString(error)) != std::string::npos);
      CHECK(ncclGroupEnd() == ncclSuccess);
    });
  };
  check("STANDIN_DEVICES=0", cudaErrorNoDevice);
  check("CUDA_VISIBLE_DEVICES=", cudaErrorNoDevice);
  check("STANDIN_INIT_ERROR=35", cudaErrorInsufficientDriver);
}

TEST_CASE("a bad setting stops the process and is named") {
  for (const char* setting :
       {"STANDIN_DEVICES=-1", "STANDIN_UUIDS=abc", "STANDIN_COMPUTE_CAPABILITY=90", "STANDIN_MEMORY=1G",
        "STANDIN_NCCL_VERSION=2.28", "STANDIN_INIT_ERROR=x", "STANDIN_FAULT=typo",
        "STANDIN_FAULT=flip_bit,call=0", "STANDIN_FAULT=flip_bit,3", "STANDIN_FAULT=hang_init,call=1"}) {
    const Outcome outcome = outcome_of({setting}, [] { cudaSetDevice(0); });
    CHECK(outcome.status == EX_CONFIG);
    CHECK(outcome.output.find(setting) != std::string::npos);
  }
}

TEST_CASE("host access to device memory faults") {
  CHECK(outcome_of({}, [] { CHECK(*upload(std::vector{1}) == 1); }).status == -SIGSEGV);
}

TEST_CASE("fresh memory is dirty, and copies are checked") {
  in_process({}, [] {
    void* data = nullptr;
    REQUIRE(cudaMalloc(&data, sizeof(int)) == cudaSuccess);
    CHECK(download(static_cast<int*>(data), 1) != std::vector{0});
    std::array<int, 2> host{};
    CHECK(cudaMemcpy(host.data(), data, sizeof host, cudaMemcpyDeviceToHost) == cudaErrorInvalidValue);
    CHECK(cudaMemcpy(host.data(), data, sizeof(int), cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
    CHECK(cudaMemsetAsync(host.data(), 0, sizeof host, nullptr) == cudaErrorInvalidValue);
    REQUIRE(cudaFree(data) == cudaSuccess);
    CHECK(cudaMemcpy(host.data(), data, sizeof(int), cudaMemcpyDeviceToHost) == cudaErrorInvalidValue);
  });
}

TEST_SUITE_END();
