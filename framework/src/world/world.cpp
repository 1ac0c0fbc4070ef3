// World's methods that make no call of the library themselves.
#include <dtest/world.hpp>

#include <limits>
#include <set>

#include <fmt/format.h>

#include <dtest/needs.hpp>

#include "backend/mpi/inflow.hpp"
#include "backend/mpi/library.hpp"
#include "world/team.hpp"

namespace dtest {
namespace {

World* whole_world = nullptr;

std::set<const World*>& live_worlds() {
  static auto& all = *new std::set<const World*>;  // A static object may ask as it is destroyed.
  return all;
}

}  // namespace

World::World(std::unique_ptr<detail::Team> team) : team_(std::move(team)) {
  live_worlds().insert(this);
  if (team_->is_whole()) whole_world = this;
}
World::~World() {
  live_worlds().erase(this);
  if (whole_world == this) whole_world = nullptr;
}

bool CaseHandle::is_live() const { return live_worlds().contains(&world_); }

World* detail::replace_current_world(World* world) { return std::exchange(whole_world, world); }

World& current_world() {
  if (whole_world == nullptr) throw Error("there is no World outside a test");
  return *whole_world;
}

int World::rank() const { return team_->rank(); }
int World::size() const { return team_->size(); }
int World::local_rank() const { return team_->context.services.peers.local_rank(); }
std::string World::host() const { return mpi_host_name(); }

MPI_Comm World::mpi() const {
  team_->context.note_borrowed_library();
  return team_->user_comm();
}

std::vector<std::string> World::exchange(const std::string& bytes, Place place) {
  if (size() > 1) inflow::note();
  return team_->exchange({"exchange()", std::nullopt, place}, bytes);
}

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
int World::stream() const { return team_->context.dispatcher.stream(); }

void World::launch(std::function<void()> kernel, Place place) {
  Runtime& runtime = team_->context.services.runtime;
  if (runtime.name() != "host") skip("needs the host, as its kernels are functions");
  team_->context.dispatcher.launch(std::move(kernel), place);
}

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

AnyBuffer World::allocate(Dtype dtype, std::size_t count) const {
  return {allocate_elements(count, size_of(dtype), true), count, dtype};
}

AnyBuffer World::upload(const std::vector<double>& values, Dtype dtype) const {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  write_values({bytes.data(), values.size(), dtype}, values.data());
  AnyBuffer buffer{allocate_elements(values.size(), size_of(dtype), false), values.size(), dtype};
  platform().copy_to_device(buffer.data(), bytes.data(), bytes.size());
  return buffer;
}

std::vector<double> World::download(View view) const {
  std::vector<std::byte> bytes = download_bytes(view);
  return read_values({bytes.data(), view.count, view.dtype});
}

Memory World::allocate_elements(std::size_t count, std::size_t size, bool poisoned) const {
  if (count > std::numeric_limits<std::size_t>::max() / size)
    throw Error(fmt::format("{} elements are too many", count));
  Runtime& runtime = team_->context.services.runtime;
  return poisoned ? runtime.allocate(count * size) : runtime.pool().allocate(count * size);
}

}  // namespace dtest
