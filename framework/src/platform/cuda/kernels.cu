// The oracle on the device. Only grid-stride loops and atomics, so that this file also runs on the host.
// The names have C linkage to stay the same under every compiler.
#include "oracle/walk.hpp"

namespace {

__device__ dtest::oracle::Stride share_of(const dtest::oracle::Job& job) {
  return {dtest::u64{blockIdx.x} * blockDim.x + threadIdx.x, dtest::u64{gridDim.x} * blockDim.x,
          job.elements()};
}

}  // namespace

extern "C" __global__ void dtest_fill(dtest::oracle::Job job) {
  const auto share = share_of(job);
  dtest::oracle::fill_guards(job, share.first, share.step);
  dtest::oracle::fill_elements(job, share);
}

/// `summary` must be all zero at the start.
extern "C" __global__ void dtest_verify(dtest::oracle::Job job, dtest::oracle::Summary* summary) {
  const auto share = share_of(job);
  dtest::oracle::Summary own;
  dtest::oracle::verify_guards(job, share.first, share.step, own);
  dtest::oracle::verify_elements(job, share, own);
  for (dtest::u32 region = 0; region < dtest::oracle::region_count; ++region) {
    const dtest::oracle::Tally& tally = own.regions[region];
    if (tally.wrong == 0) continue;
    atomicAdd(&summary->regions[region].wrong, tally.wrong);
    atomicMax(&summary->regions[region].inverted_first, tally.inverted_first);
    atomicMax(&summary->regions[region].last, tally.last);
  }
  if (own.digest != 0) atomicAdd(&summary->digest, own.digest);
  // One thread speaks for its block, as an atomic for each thread would cost more than the check.
  if (threadIdx.x == 0) {
    dtest::oracle::Tally::Counter elements = 0;
    for (dtest::u64 i = share.first; i < share.end; i += share.step) {
      elements += share.end - i < blockDim.x ? share.end - i : blockDim.x;
    }
    atomicAdd(&summary->checked, elements);
  }
}
