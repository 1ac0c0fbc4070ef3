#include "nccl/profiler.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "backend/nccl/profiler/plugin/interface_v5.hpp"
#include "common/hash.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

using namespace dtest::nccl_v5;
using EventDescriptor = dtest::nccl_v5::Descriptor;

int mask = 0;

const Plugin* load() {
  const char* name = std::getenv("NCCL_PROFILER_PLUGIN");
  if (name == nullptr || settings().nccl_version < 22803) return nullptr;
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(fmt::format("libnccl-profiler-{}.so", name).c_str(), RTLD_NOW);
  return library == nullptr ? nullptr : static_cast<const Plugin*>(dlsym(library, "ncclProfiler_v5"));
}

const Plugin* plugin() {
  static const Plugin* const loaded = load();
  return loaded;
}

bool wants(int events) { return (__atomic_load_n(&mask, __ATOMIC_RELAXED) & events) != 0; }

/// Starts an event and stops it.
void* tell(const Communicator& comm, EventDescriptor event) {
  void* handle = nullptr;
  plugin()->start_event(comm.profiler.get(), &handle, &event);
  if (handle != nullptr) plugin()->stop_event(handle);
  return handle;
}

const char* function_name(Kind kind) { return shape_of(kind).name + std::string_view{"nccl"}.size(); }

const char* type_name(ncclDataType_t type) {
  // So in NCCL 2.28, which has no name for uint8.
  constexpr std::array names{"ncclInt8",    "Unknown",      "ncclInt32",      "ncclUint32",
                             "ncclInt64",   "ncclUint64",   "ncclFloat16",    "ncclFloat32",
                             "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3", "ncclFloat8e5m2"};
  return names.at(type);
}

}  // namespace

void connect_profiler(Communicator& comm) {
  if (plugin() == nullptr) return;
  void* context = nullptr;
  const auto& name = comm.options.name;
  plugin()->init(&context, hash({comm.id.internal, sizeof comm.id.internal}), &mask,
                 name ? name->c_str() : nullptr, static_cast<int>(comm.topology.hosts.size()), comm.size,
                 comm.rank, nullptr);
  if (context != nullptr) comm.profiler = {context, plugin()->finalize};
}

void profile_call(const Communicator& comm, Operation& operation, cudaStream_t stream, bool captured) {
  const bool is_tuned = operation.kind <= Kind::all_reduce;
  if (!wants(is_tuned ? collective_call | collective_launch : message_call | message_launch)) return;
  EventDescriptor event{.type = group_call};
  event.parent = tell(comm, event);
  const char* type = type_name(operation.type);
  if (is_tuned) {
    event.type = collective_call;
    event.collective_call = {
        function_name(operation.kind), operation.count, type, operation.root, stream, captured};
    operation.events.push_back(tell(comm, event));
    return;
  }
  event.type = message_call;
  for (const auto& [kind, peer] : messages_of(comm, operation)) {
    event.message_call = {function_name(kind), operation.count, type, stream, captured};
    operation.events.push_back(tell(comm, event));
  }
}

void profile_launch(const Communicator& comm, const Operation& operation) {
  if (operation.events.empty()) return;
  tell(comm, {.type = dtest::nccl_v5::group});
  EventDescriptor event{.type = collective_launch, .parent = operation.events.front(), .rank = comm.rank};
  if (operation.path) {
    const std::size_t bytes = operation.bytes(operation.count);
    const bool as_bytes = !operation.shape().reduces;
    event.collective_launch = {.function = function_name(operation.kind),
                               .input = operation.send,
                               .output = operation.receive,
                               .count = as_bytes ? bytes : operation.count,
                               .root = operation.root,
                               .dtype = type_name(as_bytes ? ncclInt8 : operation.type),
                               .algorithm = operation.path->algorithm_label(),
                               .protocol = operation.path->protocol_label()};
    if (wants(collective_launch)) tell(comm, event);
    return;
  }
  event.type = message_launch;
  auto parent = operation.events.begin();
  for (const auto& [kind, peer] : messages_of(comm, operation)) {
    event.parent = *parent++;
    event.message_launch = {function_name(kind), nullptr, type_name(operation.type), operation.count, peer};
    if (wants(message_launch)) tell(comm, event);
  }
}

}  // namespace standin
