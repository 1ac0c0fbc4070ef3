// What real data and real jobs have, and a matrix of single calls on random data lacks.
#pragma once

#include <dtest/dtest.hpp>

namespace real_jobs {

using dtest::Collective;
using dtest::Scope;
using dtest::World;

/// The axes: dtype, count, ranks and mode.
using Calls = dtest::Sweep<dtest::Dtype, std::size_t, int, dtest::Mode>;
/// The axes: a number, ranks and mode.
using Runs = dtest::Sweep<std::size_t, int, dtest::Mode>;

Calls sentinel_calls(Collective collective, const Scope& scope);
void check_sentinels(World& world, Collective collective, const Calls::Point& point);

Calls watched_calls(Collective collective, const Scope& scope);
void check_watched(World& world, Collective collective, const Calls::Point& point);

Runs shrinking_runs(const Scope& scope);
void check_small_after_large(World& world, Collective collective, std::size_t bytes);

Runs typed_groups(Collective collective, const Scope& scope);
void check_types_in_a_group(World& world, Collective collective, std::size_t count);

Runs long_runs(Collective collective, int ranks);
/// The collectives take turns.
void check_many_calls(World& world, const std::vector<Collective>& collectives, std::size_t calls);

}  // namespace real_jobs

/// Declares these tests for one collective. `prefix` starts their names.
#define TESTS_OF_REAL_JOBS(prefix, collective)                                                           \
  DTEST_SWEEP(prefix "sentinel values", real_jobs::sentinel_calls(collective, scope),                    \
              from_level(Level::standard), only_calls{collective}) {                                     \
    real_jobs::check_sentinels(world, collective, point);                                                \
  }                                                                                                      \
  DTEST_SWEEP(prefix "watched memory", real_jobs::watched_calls(collective, scope),                      \
              from_level(Level::standard), only_calls{collective}) {                                     \
    real_jobs::check_watched(world, collective, point);                                                  \
  }                                                                                                      \
  DTEST_SWEEP(prefix "small after large", real_jobs::shrinking_runs(scope), from_level(Level::standard), \
              only_calls{collective}) {                                                                  \
    real_jobs::check_small_after_large(world, collective, std::get<0>(point));                           \
  }                                                                                                      \
  DTEST_SWEEP(prefix "several types in a group", real_jobs::typed_groups(collective, scope),             \
              from_level(Level::standard), only_calls{collective}) {                                     \
    real_jobs::check_types_in_a_group(world, collective, std::get<0>(point));                            \
  }                                                                                                      \
  DTEST_SWEEP(prefix "many calls", real_jobs::long_runs(collective, std::min(scope.ranks, 3)),           \
              from_level(Level::standard), one_algorithm{}) {                                            \
    real_jobs::check_many_calls(world, {collective}, std::get<0>(point));                                \
  }                                                                                                      \
  static_assert(true)
