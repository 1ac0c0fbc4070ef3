#include <cstring>

#include "common/complain.hpp"
#include "cudart/devices.hpp"
#include "cudart/memory.hpp"
#include "cudart/status.hpp"
#include "cudart/streams.hpp"

namespace standin {
namespace {

bool holds(const Location& place, std::size_t size) {
  return place.bytes != nullptr && place.available >= size;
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
  const Ticket ticket = enqueue(stream, [=] {
    std::memmove(to.bytes, from.bytes, size);
    return true;
  });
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
    enqueue(stream, [=] {
      std::memset(place.bytes, value, size);
      return true;
    });
    return cudaSuccess;
  });
}
