// Filling and checking a job element by element: the bodies of the kernels, and the host's reference.
#pragma once

#include "oracle/job.hpp"
#include "oracle/oracle.hpp"

namespace dtest::oracle {

/// Takes the positions first, first + step, ... below end.
struct Stride {
  u64 first;
  u64 step;
  u64 end;
};

/// Calls `action(region, position, byte)` for a share of the guard bytes.
template <class Action>
DTEST_HD inline void for_guards(const Job& job, u64 first, u64 step, Action action) {
  const u32 end = job.in_place() ? before_input : region_count;
  for (u32 region = before_output; region < end; ++region) {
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

DTEST_HD inline void fill_elements(const Job& job, Stride stride) {
  const Recipe& recipe = job.recipe;
  visit_rule(recipe, [&](auto rule) {
    for (u64 i = stride.first; i < stride.end; i += stride.step) {
      const Site site{recipe, i};
      store(recipe.format, job.input.data, i, rule.input(recipe, site, job.rank));
      if (!job.in_place()) store(recipe.format, job.output.data, i, rule.poison(recipe, site));
    }
  });
}

DTEST_HD inline void verify_elements(const Job& job, Stride stride, Summary& summary) {
  const Recipe& recipe = job.recipe;
  visit_rule(recipe, [&](auto rule) {
    for (u64 i = stride.first; i < stride.end; i += stride.step) {
      const Site site{recipe, i};
      const u64 actual = load(recipe.format, job.output.data, i);
      if (!rule.expect(recipe, site).accepts(recipe.format, actual)) summary.regions[output].add(i);
      if (recipe.bounded()) summary.digest += digest_term(i, actual);
      if (!job.in_place() && load(recipe.format, job.input.data, i) != rule.input(recipe, site, job.rank)) {
        summary.regions[input].add(i);
      }
    }
  });
}

}  // namespace dtest::oracle
