#include "common/handles.hpp"
#include "common/wait.hpp"
#include "cudart/devices.hpp"
#include "cudart/status.hpp"
#include "cudart/streams.hpp"

namespace standin {
namespace {

struct Recording {
  Ticket ticket;
  std::shared_ptr<Clock::time_point> time;  // Null before the first record; valid once the ticket completes.
};

class Event {
 public:
  Event(int on_device, bool is_timed) : device(on_device), timed(is_timed) {}

  void record(const StreamPtr& stream) {
    const auto time = std::make_shared<Clock::time_point>();
    Ticket ticket = enqueue_event(stream, [time] {
      *time = Clock::now();
      return true;
    });
    const std::lock_guard lock(mutex_);
    latest_ = {std::move(ticket), time};
  }

  Recording latest() {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  const int device;
  const bool timed;

 private:
  std::mutex mutex_;
  Recording latest_;
};

auto& events() {
  static auto& instance = *new Handles<cudaEvent_t, Event>("event");
  return instance;
}

template <class Body>
cudaError_t event_call(cudaEvent_t handle, Body body) {
  return runtime_call(
      [&] { return handle == nullptr ? cudaErrorInvalidResourceHandle : body(*events().at(handle)); });
}

}  // namespace
}  // namespace standin

using namespace standin;

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtime_call([&] {
    constexpr unsigned known_flags = cudaEventBlockingSync | cudaEventDisableTiming;
    if (event == nullptr || (flags & ~known_flags) != 0) return cudaErrorInvalidValue;
    *event = events().add(std::make_shared<Event>(current_device(), (flags & cudaEventDisableTiming) == 0));
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  return event_call(handle, [&](Event&) {
    events().remove(handle);
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream_handle) {
  return event_call(handle, [&](Event& event) {
    const auto stream = use_stream(stream_handle, current_device(), "cudaEventRecord");
    if (device_of(*stream) != event.device) return cudaErrorInvalidResourceHandle;
    event.record(stream);
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
  return event_call(handle, [](Event& event) { return peek(event.latest().ticket); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return event_call(handle, [](Event& event) { return wait(event.latest().ticket); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start_handle, cudaEvent_t end_handle) {
  return event_call(start_handle, [&](Event& start) {
    return event_call(end_handle, [&](Event& end) {
      if (milliseconds == nullptr) return cudaErrorInvalidValue;
      const Recording from = start.latest();
      const Recording to = end.latest();
      if (!start.timed || !end.timed || !from.time || !to.time || start.device != end.device) {
        return cudaErrorInvalidResourceHandle;
      }
      if (peek(from.ticket) != cudaSuccess || peek(to.ticket) != cudaSuccess) return cudaErrorNotReady;
      *milliseconds = std::chrono::duration<float, std::milli>(*to.time - *from.time).count();
      return cudaSuccess;
    });
  });
}
