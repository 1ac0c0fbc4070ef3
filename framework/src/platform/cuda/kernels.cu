// The oracle on the device. Only grid-stride loops and atomics, so that this file also runs on the host.
// The names have C linkage to stay the same under every compiler.
#include "oracle/packs.hpp"

namespace {

using dtest::u32;
using dtest::u64;
using dtest::oracle::Job;
using dtest::oracle::Region;
using dtest::oracle::Stride;
using dtest::oracle::Summary;
using dtest::oracle::Tally;

__device__ Stride share_of(const Job& job) {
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

/// One thread speaks for its block, which adds an equal part of the elements when it gets here.
__device__ void count_checked(const Job& job, Summary& summary) {
  if (threadIdx.x != 0) return;
  const u64 elements = job.elements();
  atomicAdd(&summary.checked, elements / gridDim.x + (blockIdx.x < elements % gridDim.x ? 1 : 0));
}

/// Calls `walk(region)` for the input and the output. An input takes more arithmetic for its bytes, so half
/// of the threads start with each, and the memory and the cores are busy at the same time.
template <class Walk>
__device__ void for_both_buffers(Walk walk) {
  DTEST_ROLLED
  for (u32 pass = 0; pass < 2; ++pass)
    walk((pass + threadIdx.x / 128) % 2 == 0 ? dtest::oracle::input : dtest::oracle::output);
}

}  // namespace

extern "C" __global__ void dtest_fill(const __grid_constant__ Job job) {
  const auto share = share_of(job);
  dtest::oracle::fill_guards(job, share.first, share.step);
  dtest::oracle::fill_elements(job, share);
}

/// `summary` must be all zero at the start.
extern "C" __global__ void dtest_verify(const __grid_constant__ Job job, Summary* summary) {
  check_guards(job, *summary);
  Summary own;
  dtest::oracle::verify_elements(job, share_of(job), own);
  merge(own.regions[dtest::oracle::input], summary->regions[dtest::oracle::input]);
  merge(own.regions[dtest::oracle::output], summary->regions[dtest::oracle::output]);
  if (own.digest != 0) atomicAdd(&summary->digest, own.digest);
  count_checked(job, *summary);
}

// The same for the jobs that `can_pack`. The bounds keep four blocks on a multiprocessor.

extern "C" __global__ void __launch_bounds__(256, 4) dtest_fill_packs(const __grid_constant__ Job job) {
  const auto share = share_of(job);
  dtest::oracle::fill_guards(job, share.first, share.step);
  for_both_buffers([&](Region region) {
    dtest::oracle::walk_packs<true>(job, region, share.first, static_cast<u32>(share.step), [&](Stride rest) {
      region == dtest::oracle::input ? fill_input(job, rest) : fill_output(job, rest);
    });
  });
}

extern "C" __global__ void __launch_bounds__(256, 4)
    dtest_verify_packs(const __grid_constant__ Job job, Summary* summary) {
  check_guards(job, *summary);
  const auto share = share_of(job);
  for_both_buffers([&](Region region) {
    const bool is_input = region == dtest::oracle::input;
    if (is_input && !job.keeps_input()) return;
    Summary own;
    dtest::oracle::walk_packs<false>(
        job, region, share.first, static_cast<u32>(share.step),
        [&](Stride rest) { is_input ? verify_input(job, rest, own) : verify_output(job, rest, own); });
    merge(own.regions[dtest::oracle::input], summary->regions[dtest::oracle::input]);
    merge(own.regions[dtest::oracle::output], summary->regions[dtest::oracle::output]);
  });
  count_checked(job, *summary);
}
