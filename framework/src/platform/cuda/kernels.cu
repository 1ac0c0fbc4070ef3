// The oracle on the device. Only grid-stride loops and atomics, so that this file also runs on the host.
// The names have C linkage to stay the same under every compiler.
#include "oracle/packs.hpp"

namespace {

using dtest::u32;
using dtest::u64;
using dtest::oracle::Job;
using dtest::oracle::Summary;
using dtest::oracle::Tally;

__device__ dtest::oracle::Stride share_of(const Job& job) {
  return {u64{blockIdx.x} * blockDim.x + threadIdx.x, u64{gridDim.x} * blockDim.x, job.elements()};
}

__device__ void merge(const Tally& own, Tally& all) {
  if (own.wrong == 0) return;
  atomicAdd(&all.wrong, own.wrong);
  atomicMax(&all.inverted_first, own.inverted_first);
  atomicMax(&all.last, own.last);
}

__device__ void check_guards(const Job& job, Summary& summary) {
  const auto share = share_of(job);
  dtest::oracle::for_guards(job, share.first, share.step, [&](u32 region, u32 i, std::byte byte) {
    Tally own;
    if (byte != guard_at(job, region, i)) own.add(i);
    merge(own, summary.regions[region]);
  });
}

/// One thread speaks for its block, as an atomic for each thread would cost more than the check.
__device__ void count_checked(const Job& job, u64 lanes, Summary& summary) {
  if (threadIdx.x != 0) return;
  const auto share = share_of(job);
  const u64 at_once = blockDim.x * lanes;
  Tally::Counter elements = 0;
  for (u64 i = share.first * lanes; i < share.end; i += share.step * lanes)
    elements += share.end - i < at_once ? share.end - i : at_once;
  atomicAdd(&summary.checked, elements);
}

}  // namespace

extern "C" __global__ void dtest_fill(Job job) {
  const auto share = share_of(job);
  dtest::oracle::fill_guards(job, share.first, share.step);
  dtest::oracle::fill_elements(job, share);
}

/// `summary` must be all zero at the start.
extern "C" __global__ void dtest_verify(Job job, Summary* summary) {
  check_guards(job, *summary);
  Summary own;
  dtest::oracle::verify_elements(job, share_of(job), own);
  merge(own.regions[dtest::oracle::input], summary->regions[dtest::oracle::input]);
  merge(own.regions[dtest::oracle::output], summary->regions[dtest::oracle::output]);
  if (own.digest != 0) atomicAdd(&summary->digest, own.digest);
  count_checked(job, 1, *summary);
}

// The same for the jobs that `can_pack`. As kernels of their own they need few registers, so more threads
// run.

extern "C" __global__ void dtest_fill_packs(Job job) {
  const auto share = share_of(job);
  dtest::oracle::fill_guards(job, share.first, share.step);
  dtest::oracle::visit_packs(job, [&](const auto& packs) { packs.fill(share.first, share.step); });
}

extern "C" __global__ void dtest_verify_packs(Job job, Summary* summary) {
  check_guards(job, *summary);
  const auto share = share_of(job);
  Tally of_input;
  Tally of_output;
  dtest::oracle::visit_packs(
      job, [&](const auto& packs) { packs.verify(share.first, share.step, of_input, of_output); });
  merge(of_input, summary->regions[dtest::oracle::input]);
  merge(of_output, summary->regions[dtest::oracle::output]);
  count_checked(job, dtest::oracle::lanes_for(job.recipe.format.bytes), *summary);
}
