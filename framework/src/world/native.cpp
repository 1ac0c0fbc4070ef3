// What stands behind <dtest/cuda.hpp>, which a build without CUDA cannot include.
#include <fmt/format.h>

#include "backend/mpi/inflow.hpp"
#include "world/team.hpp"

namespace dtest::detail {

void* native_communicator(World& world, std::string_view backend) {
  if (world.backend() != backend)
    world.skip(fmt::format("needs the backend {}, and this is {}", backend, world.backend()));
  Team& team = Team::of(world);
  team.context.dispatcher.require_outside_groups("taking the native communicator");
  team.context.note_borrowed_library();
  team.context.gate.raise(Gate::skipped_a_gate);
  inflow::note();  // dtest does not see the calls on it.
  return team.communicator().native();
}

void* native_stream(World& world) {
  Runtime& runtime = Team::of(world).context.services.runtime;
  if (!runtime.has_streams()) world.skip("needs a GPU");
  return runtime.stream(world.stream());
}

}  // namespace dtest::detail
