// Filling and checking a job element by element: the bodies of the kernels, and the host's reference.
#pragma once

#include "oracle/oracle.hpp"
#include "oracle/origin.hpp"
#include "oracle/scan.hpp"

namespace dtest::oracle {

/// Takes the positions first, first + step, ... below end.
struct Stride {
  u64 first;
  u64 step;
  u64 end;

  [[nodiscard]] DTEST_HD u64 end_within(u64 count) const { return end < count ? end : count; }
};

/// Calls `action(region, position, byte)` for a share of the guard bytes.
template <class Action>
DTEST_HD inline void for_guards(const Job& job, u64 first, u64 step, Action action) {
  for (u32 region = before_output; region < region_count; ++region) {
    if (!has_guard(job, region)) continue;
    std::byte* start = start_of(job, region);
    for (u64 i = first; i < guard_bytes; i += step) action(region, static_cast<u32>(i), start[i]);
  }
}

DTEST_HD inline void fill_guards(const Job& job, u64 first, u64 step) {
  for_guards(job, first, step, [&](u32 region, u32 i, std::byte& byte) { byte = guard_at(job, region, i); });
}

DTEST_HD inline void verify_guards(const Job& job, u64 first, u64 step, Summary& summary) {
  for_guards(job, first, step, [&](u32 region, u32 i, std::byte byte) {
    if (byte != guard_at(job, region, i)) summary.regions[region].add(i);
  });
}

DTEST_HD inline u64 digest_term(u64 index, u64 bits) { return mix64(bits + index * 0x9e3779b97f4a7c15ULL); }

DTEST_HD inline u64 filler_at(const Job& job, u64 index) {
  return filler<u64>(job.recipe, Site{job.recipe, index}, job.rank);
}

DTEST_HD DTEST_CALLED inline u64 input_of(const Recipe& recipe, u32 rank, u64 index) {
  if (recipe.sentinels != 0) return Sentinels::input(recipe, rank, index);
  return visit_rule(recipe, [&](auto rule) -> u64 { return rule.input(recipe, Site{recipe, index}, rank); });
}

DTEST_HD DTEST_CALLED inline Expectation expectation_of(const Job& job, u64 index) {
  const Recipe& recipe = job.recipe;
  const Origin origin = origin_of(job, index);
  if (!origin.written) return Expectation::exactly(filler_at(job, index));
  if (recipe.rule == Rule::move) return Expectation::exactly(input_of(recipe, origin.rank, origin.index));
  if (is_scan(job.collective)) {
    return Expectation::exactly(scanned(recipe.format, job.collective, recipe.op, job.rank,
                                        [&](u32 rank) { return input_of(recipe, rank, index); }));
  }
  if (recipe.sentinels != 0) return Sentinels::expect(recipe, origin.index);
  return visit_reduction(recipe, [&](auto rule) { return rule.expect(recipe, Site{recipe, origin.index}); });
}

DTEST_HD DTEST_CALLED inline u64 poison_of(const Job& job, u64 index) {
  const Recipe& recipe = job.recipe;
  const Origin origin = origin_of(job, index);
  if (!origin.written) return filler_at(job, index);
  if (recipe.rule == Rule::move || recipe.sentinels != 0 || is_scan(job.collective))
    return poison_for(recipe.format, expectation_of(job, index).bits);
  return visit_reduction(recipe,
                         [&](auto rule) -> u64 { return rule.poison(recipe, Site{recipe, origin.index}); });
}

DTEST_HD inline void fill_input(const Job& job, Stride stride) {
  for (u64 i = stride.first, end = stride.end_within(job.input_count()); i < end; i += stride.step)
    store(job.recipe.format, job.input.data, i, input_of(job.recipe, job.rank, i));
}

DTEST_HD inline void fill_output(const Job& job, Stride stride) {
  for (u64 i = stride.first, end = stride.end_within(job.output_count()); i < end; i += stride.step) {
    if (!job.lies_on_input(i)) store(job.recipe.format, job.output.data, i, poison_of(job, i));
  }
}

DTEST_HD inline void fill_elements(const Job& job, Stride stride) {
  fill_input(job, stride);
  fill_output(job, stride);
}

DTEST_HD inline bool has_digest(const Job& job) {
  return job.recipe.bounded() && job.collective == Collective::all_reduce;
}

DTEST_HD inline void verify_output(const Job& job, Stride stride, Summary& summary) {
  if (job.has_undefined_output()) return;
  const Recipe& recipe = job.recipe;
  for (u64 i = stride.first, end = stride.end_within(job.output_count()); i < end; i += stride.step) {
    const u64 actual = load(recipe.format, job.output.data, i);
    if (!expectation_of(job, i).accepts(recipe.format, actual)) summary.regions[output].add(i);
    if (has_digest(job)) summary.digest += digest_term(i, actual);
  }
}

DTEST_HD inline void verify_input(const Job& job, Stride stride, Summary& summary) {
  const Recipe& recipe = job.recipe;
  if (!job.keeps_input()) return;
  for (u64 i = stride.first, end = stride.end_within(job.input_count()); i < end; i += stride.step) {
    if (load(recipe.format, job.input.data, i) != input_of(recipe, job.rank, i))
      summary.regions[input].add(i);
  }
}

DTEST_HD inline void verify_elements(const Job& job, Stride stride, Summary& summary) {
  verify_output(job, stride, summary);
  verify_input(job, stride, summary);
}

}  // namespace dtest::oracle
