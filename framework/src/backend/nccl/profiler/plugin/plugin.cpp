// libnccl-profiler-dtest.so. Its handles are tickets and own nothing, as NCCL names a call's handle again
// after it has stopped that event.
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "backend/nccl/profiler/plugin/interface_v5.hpp"
#include "backend/nccl/profiler/plugin/listener.hpp"

namespace dtest::plugin {
namespace {

using namespace nccl_v5;

constexpr int success = 0;

std::atomic<const Listener*> attached = nullptr;

struct Context {
  std::uint64_t id;
  char* name;
};

int init(void** context, std::uint64_t id, int* mask, const char* name, int /*hosts*/, int /*ranks*/,
         int /*rank*/, void* /*logger*/) {
  *context = nullptr;
  const Listener* listener = attached;
  if (listener == nullptr) return success;
  auto* made = static_cast<Context*>(std::malloc(sizeof(Context)));
  if (made == nullptr) return success;
  *made = {id, name == nullptr ? nullptr : strdup(name)};
  *context = made;
  // One mask serves all communicators, and other threads read it.
  __atomic_store_n(mask, collective_call | collective_launch | message_call | message_launch,
                   __ATOMIC_RELAXED);
  listener->connected();
  return success;
}

int start_event(void* context, void** handle, Descriptor* event) {
  *handle = nullptr;
  if (context == nullptr) return success;
  const Listener& listener = *attached;
  const auto [id, name] = *static_cast<const Context*>(context);
  const auto ticket = std::bit_cast<std::uint64_t>(event->parent);
  const auto tell = [&](const auto& call, int root) {
    *handle = std::bit_cast<void*>(
        listener.called({call.function, call.dtype, call.count, root, call.stream, call.captured, name, id}));
  };
  if (event->type == collective_call) {
    tell(event->collective_call, event->collective_call.root);
  } else if (event->type == message_call) {
    tell(event->message_call, -1);
  } else if (event->type == collective_launch && ticket != 0) {
    listener.launched(ticket, event->collective_launch.algorithm, event->collective_launch.protocol, -1);
  } else if (event->type == message_launch && ticket != 0) {
    listener.launched(ticket, nullptr, nullptr, event->message_launch.peer);
  }
  return success;
}

int finalize(void* context) {
  if (context != nullptr) std::free(static_cast<Context*>(context)->name);
  std::free(context);
  return success;
}

}  // namespace

void dtest_attach_listener_1(const Listener* listener) { attached = listener; }

extern "C" {
[[gnu::visibility("default")]] constinit Plugin ncclProfiler_v5{
    "dtest", init, start_event, [](void*) { return success; }, [](void*, int, void*) { return success; },
    finalize};
}

}  // namespace dtest::plugin
