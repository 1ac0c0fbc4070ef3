// World's methods that make no call of the library themselves.
#include <dtest/world.hpp>

#include <limits>

#include <fmt/format.h>

#include <dtest/needs.hpp>

#include "world/team.hpp"

namespace dtest {
namespace {

World* whole_world = nullptr;

}  // namespace

World::World(std::unique_ptr<detail::Team> team) : team_(std::move(team)) {
  if (team_->is_whole()) whole_world = this;
}
World::~World() {
  if (whole_world == this) whole_world = nullptr;
}

World* detail::replace_current_world(World* world) { return std::exchange(whole_world, world); }

World& current_world() {
  if (whole_world == nullptr) throw Error("there is no World outside a test");
  return *whole_world;
}

int World::rank() const { return team_->rank(); }
int World::size() const { return team_->size(); }
MPI_Comm World::mpi() const { return team_->user_comm(); }
std::string_view World::backend() const { return team_->context.services.backend_name; }
Platform& World::platform() const { return team_->context.services.runtime; }
CommOptions World::options() const { return team_->setup.options; }
std::uint64_t World::seed() const { return team_->key(); }

void World::barrier(Place place) {
  team_->context.dispatcher.require_outside("barrier()");
  team_->gate({"barrier()", std::nullopt, place});
}

void World::group(const std::function<void()>& body) { team_->context.dispatcher.group(body); }
void World::queue(const std::function<void()>& body) { team_->context.dispatcher.queue(body); }
Graph World::capture(const std::function<void()>& body) {
  return Graph{team_->context.dispatcher.capture(body)};
}
void World::use_stream(int stream) { team_->context.dispatcher.use_stream(stream); }
void World::wait_for_stream(int stream) { team_->context.dispatcher.wait_for_stream(stream); }

void Graph::launch(Place place) const {
  if (recording_->dispatcher == nullptr)
    throw Error(
        fmt::format("the graph launched at {} ended with a communicator that it uses", describe(place)));
  recording_->dispatcher->replay(*recording_, place);
}

void World::skip(const std::string& reason) {
  detail::CaseContext& context = team_->context;
  // The ranks outside a smaller World cannot know.
  if (!team_->is_whole() && !context.is_over()) {
    context.gate.raise(Gate::unmet_need);
    context.give_up(reason, false);
  }
  context.skip(reason);
}

void World::require_memory(std::size_t bytes, Place place) { require(*this, {.memory = bytes}, place); }

Memory World::allocate_elements(std::size_t count, std::size_t size, bool poisoned) const {
  if (count > std::numeric_limits<std::size_t>::max() / size)
    throw Error(fmt::format("{} elements are too many", count));
  Runtime& runtime = team_->context.services.runtime;
  return poisoned ? runtime.allocate(count * size) : runtime.pool().allocate(count * size);
}

}  // namespace dtest
