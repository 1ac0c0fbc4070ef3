// Tests that call NCCL and CUDA themselves, which the stand-in can run too.
#include <dtest/cuda.hpp>
#include <dtest/dtest.hpp>

DTEST_CASE("the native handles work") {
  dtest::Trial trial{world, dtest::AllReduce{dtest::Dtype::float32, dtest::Op::sum, 1021}};
  REQUIRE(ncclAllReduce(trial.input().data, trial.output().data, 1021, ncclFloat32, ncclSum,
                        dtest::nccl_comm(world), dtest::cuda_stream(world)) == ncclSuccess);
  trial.verify();
}

namespace {

/// As a kernel would be whose grid is worked out to be empty.
void refuse_launch_on_last_rank(dtest::World& world) {
  cudaStream_t stream = dtest::cuda_stream(world);
  if (world.rank() == world.size() - 1) cudaLaunchKernel(nullptr, dim3{0}, dim3{1}, nullptr, 0, stream);
}

}  // namespace

TEST_SUITE("launches") {
  DTEST_CASE("refused and unread") { refuse_launch_on_last_rank(world); }

  DTEST_CASE("refused and read") {
    CHECK(cudaGetLastError() == cudaSuccess);
    refuse_launch_on_last_rank(world);
    CHECK((cudaGetLastError() != cudaSuccess) == (world.rank() == world.size() - 1));
  }

  DTEST_CASE("another error, handled") {
    dtest::cuda_stream(world);
    CHECK(cudaSetDevice(1 << 20) == cudaErrorInvalidDevice);
  }

  DTEST_CASE("nothing is left to the next case") {
    dtest::cuda_stream(world);
    CHECK(cudaGetLastError() == cudaSuccess);
  }
}
