#include <cstring>

#include "common/complain.hpp"
#include "cudart/capture.hpp"
#include "cudart/devices.hpp"
#include "cudart/memory.hpp"
#include "cudart/modelled_time.hpp"
#include "cudart/status.hpp"
#include "cudart/streams.hpp"
#include "cudart/tracing.hpp"

namespace standin {
namespace {

bool holds(const Location& place, std::size_t size) {
  return place.bytes != nullptr && place.available >= size;
}

/// Looks the bytes up when the work runs, since a graph can outlive them. Null, with a sticky error, if so.
std::byte* still_there(const void* pointer, std::size_t size, Space space) {
  const Location place = locate(pointer);
  if (place.space == space && holds(place, size)) return place.bytes;
  complain("a graph uses {} bytes at {}, which have been freed", size, pointer);
  raise_sticky_error(cudaErrorIllegalAddress);
  return nullptr;
}

cudaMemcpyKind direction(const Location& to, const Location& from) {
  if (from.space == Space::device)
    return to.space == Space::device ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
  return to.space == Space::device ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

cudaError_t copy(void* destination, const void* source, std::size_t size, cudaMemcpyKind kind,
                 const StreamPtr& stream, bool synchronous) {
  if (size == 0) return cudaSuccess;
  const Location to = locate(destination);
  const Location from = locate(source);
  const cudaMemcpyKind actual = direction(to, from);
  if (!holds(to, size) || !holds(from, size) || (kind != cudaMemcpyDefault && kind != actual)) {
    return cudaErrorInvalidValue;
  }
  if (to.bytes != from.bytes && to.bytes < from.bytes + size && from.bytes < to.bytes + size) {
    misuse("a copy of {} bytes from {} to {} overlaps itself", size, source, destination);
  }
  const DeviceWork work{DeviceWork::Kind::copy, "", size, actual};
  const cudaError_t submitted = submit_work(stream, synchronous ? ApiCall::other : ApiCall::copy, work, [=] {
    std::byte* target = still_there(destination, size, to.space);
    const std::byte* origin = still_there(source, size, from.space);
    if (target != nullptr && origin != nullptr) std::memmove(target, origin, size);
    spend_time_on_bytes(size);
    return true;
  });
  if (capture_of(stream)) return submitted;
  const Ticket ticket = end_of(stream);
  const bool pageable = to.space == Space::pageable || from.space == Space::pageable;
  if (!pageable) return synchronous && actual != cudaMemcpyDeviceToDevice ? wait(ticket) : cudaSuccess;
  // The worst of both: the copy overtakes the other streams' work, and still blocks behind it.
  wait(ticket);
  return drain(device_of(*stream));
}

}  // namespace
}  // namespace standin

using namespace standin;

cudaError_t cudaMemcpy(void* destination, const void* source, size_t size, cudaMemcpyKind kind) {
  return runtime_call([&] {
    if (const cudaError_t refusal = refuse_in_capture(); refusal != cudaSuccess) return refusal;
    return copy(destination, source, size, kind, use_stream(nullptr, current_device(), "cudaMemcpy"), true);
  });
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return runtime_call([&] {
    return copy(destination, source, size, kind, use_stream(stream, current_device(), "cudaMemcpyAsync"),
                false);
  });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t size, cudaStream_t handle) {
  return runtime_call([&] {
    const auto stream = use_stream(handle, current_device(), "cudaMemsetAsync");
    if (size == 0) return cudaSuccess;
    const Location place = locate(pointer);
    if (place.space == Space::pageable || !holds(place, size)) return cudaErrorInvalidValue;
    return submit_work(stream, ApiCall::other, {DeviceWork::Kind::set, "", size}, [=] {
      if (std::byte* bytes = still_there(pointer, size, place.space)) std::memset(bytes, value, size);
      spend_time_on_bytes(size);
      return true;
    });
  });
}
