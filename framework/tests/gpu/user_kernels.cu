// A user's test with a kernel of its own. Every build with CUDA compiles it, and ci/gpu runs it.
#include <dtest/cuda.hpp>
#include <dtest/dtest.hpp>

namespace {

__global__ void add_index(int* values, int count) {
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index < count) values[index] += index;
}

}  // namespace

DTEST_SWEEP("a collective waits for a kernel in its stream", dtest::counts(1, 4097)) {
  const int count = static_cast<int>(std::get<0>(point));
  const auto data = world.upload(std::vector<int>(count, 1));
  add_index<<<count / 256 + 1, 256, 0, dtest::cuda_stream(world)>>>(data.data(), count);
  REQUIRE(cudaGetLastError() == cudaSuccess);
  world.all_reduce(data, dtest::Op::sum);

  std::vector<int> expected;
  for (int index = 0; index < count; ++index) expected.push_back((1 + index) * world.size());
  CHECK(world.download(data) == expected);
  dtest::check_same_on_all_ranks(world, data);
}
