#include "cudart/tracing.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "cudart/capture.hpp"

namespace standin {
namespace {

std::atomic<const Tracer*> current_tracer = nullptr;
std::atomic<std::uint32_t> launches = 0;
thread_local std::uint32_t correlation = 0;

}  // namespace

void set_tracer(const Tracer* tracer) { current_tracer = tracer; }

bool is_traced() { return current_tracer != nullptr; }

std::uint32_t id_of(const Stream& stream) {
  constexpr std::uint32_t first_id = 7;  // So that an id cannot pass for a stream's number.
  static auto& mutex = *new std::mutex;
  static auto& ids = *new std::map<const Stream*, std::uint32_t>;
  const std::lock_guard lock(mutex);
  return ids.try_emplace(&stream, first_id + static_cast<std::uint32_t>(ids.size())).first->second;
}

void begin_launch(ApiCall launch) {
  correlation = ++launches;
  if (const Tracer* tracer = current_tracer) tracer->launching(launch, correlation);
}

Step traced(const DeviceWork& work, const Stream& stream, Step step) {
  const Tracer* tracer = current_tracer;
  if (tracer == nullptr) return step;
  return tracer->enqueueing(work, device_of(stream), id_of(stream), correlation, std::move(step));
}

cudaError_t submit_work(const StreamPtr& stream, ApiCall launch, DeviceWork work, Step step) {
  begin_launch(launch);
  return submit(stream, [work = std::move(work), step = std::move(step)](const StreamPtr& target, bool) {
    enqueue(target, traced(work, *target, step));
  });
}

}  // namespace standin
