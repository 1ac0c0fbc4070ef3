// A test that calls NCCL itself, which the stand-in can run too.
#include <dtest/cuda.hpp>
#include <dtest/dtest.hpp>

DTEST_CASE("the native handles work") {
  dtest::Trial trial{world, dtest::AllReduce{dtest::Dtype::float32, dtest::Op::sum, 1021}};
  REQUIRE(ncclAllReduce(trial.input().data, trial.output().data, 1021, ncclFloat32, ncclSum,
                        dtest::nccl_comm(world), dtest::cuda_stream(world)) == ncclSuccess);
  trial.verify();
}
