#pragma once

#include <cstddef>
#include <string>

#include <dtest/types.hpp>

namespace dtest {

class World;

/// What a test needs, at least. It is a decorator, and the argument of `require`.
struct needs {
  int ranks = 0;
  int hosts = 0;
  int devices = 0;             ///< Different GPUs, so that ranks that share one count once.
  std::size_t memory = 0;      ///< Free bytes on each rank.
  int compute_capability = 0;  ///< 90 for 9.0.
  std::string backend = {};
  std::string version = {};  ///< Of the backend's library, such as "2.27".
};

/// Skips the case, with the reason, unless all its ranks have what it needs. Every rank must call it.
void require(World& world, const needs& needed, Place place = Place{});

/// What only some libraries, or only their newer versions, have.
enum class Extension : std::uint8_t {
  window_collectives,
  copy_engines,
  kernel_choice,
  one_sided,  ///< With its windows.
  device_scalar,
  abort_and_shrink,
  revoke,
  grow,
  suspend,
  scalable_start,
  cliques,
  in_place_all_to_all,
  uneven_all_gather,
  uneven_reduce_scatter,
  scans,
};
/// "one-sided calls"
std::string_view name(Extension extension);

/// Skips the case as one that the backend cannot run, before it has made anything costly. Every rank must
/// call it.
void skip_without(World& world, Extension extension);

}  // namespace dtest
