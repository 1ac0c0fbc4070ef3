#include "cudart/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>

#include "common/complain.hpp"
#include "common/settings.hpp"
#include "cudart/capture.hpp"
#include "cudart/devices.hpp"
#include "cudart/engine.hpp"
#include "cudart/status.hpp"

namespace standin {
namespace {

constexpr std::size_t allocation_alignment = 256;
constexpr std::size_t address_range = std::size_t{1} << 40;

struct Allocation {
  Space space;
  std::byte* bytes;
  std::size_t size;
  int device;
};

/// Fresh memory is not zero. Only the start of a huge block is dirtied, to leave the rest uncommitted.
std::byte* allocate_dirty(std::size_t size) {
  void* block = nullptr;
  if (size >= address_range || posix_memalign(&block, allocation_alignment, size) != 0) return nullptr;
  std::memset(block, 0xcd, std::min(size, std::size_t{64} << 20));
  return static_cast<std::byte*>(block);
}

class Memory {
 public:
  Memory() {
    void* range = mmap(nullptr, address_range, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) misuse("cannot reserve 1 TiB of addresses for device pointers; lift ulimit -v");
    begin_ = next_ = static_cast<std::byte*>(range);
  }

  void* allocate(Space space, std::size_t size, int device) {
    if (space == Space::device && size > free_bytes(device)) return nullptr;
    std::byte* bytes = allocate_dirty(size);
    if (bytes == nullptr) return nullptr;
    const std::lock_guard lock(mutex_);
    std::byte* address = space == Space::device ? find_addresses(size) : bytes;
    if (address == nullptr) {
      std::free(bytes);
      return nullptr;
    }
    allocations_.emplace(address, Allocation{space, bytes, size, device});
    return address;
  }

  bool release(Space space, const void* pointer) {
    const std::lock_guard lock(mutex_);
    const auto found = allocations_.find(static_cast<const std::byte*>(pointer));
    if (found == allocations_.end() || found->second.space != space) return false;
    std::free(found->second.bytes);
    allocations_.erase(found);
    return true;
  }

  std::size_t free_bytes(int device) {
    const std::lock_guard lock(mutex_);
    std::size_t used = 0;
    for (const auto& [address, allocation] : allocations_) {
      if (allocation.space == Space::device && allocation.device == device) used += allocation.size;
    }
    return settings().memory - std::min(used, settings().memory);
  }

  Location locate(const std::byte* address) {
    const std::lock_guard lock(mutex_);
    if (const auto above = allocations_.upper_bound(address); above != allocations_.begin()) {
      const auto& [start, allocation] = *std::prev(above);
      if (const std::size_t offset = distance(start, address); offset < allocation.size) {
        return {allocation.space, allocation.bytes + offset, allocation.size - offset, allocation.device};
      }
    }
    if (distance(begin_, address) < address_range) return {.space = Space::device};
    return {Space::pageable, const_cast<std::byte*>(address), std::numeric_limits<std::size_t>::max()};
  }

 private:
  static std::size_t distance(const std::byte* from, const std::byte* to) {
    return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  }

  /// Next fit with a gap after each block, so that stale and overrun pointers hit no other allocation.
  std::byte* find_addresses(std::size_t size) {
    const auto padded = [](std::size_t n) { return (n / allocation_alignment + 2) * allocation_alignment; };
    for (int pass = 0; pass < 2; ++pass, next_ = begin_) {
      while (distance(begin_, next_) + padded(size) <= address_range) {
        const auto above = allocations_.lower_bound(next_);
        if (above == allocations_.end() || distance(next_, above->first) >= padded(size)) {
          return std::exchange(next_, next_ + padded(size));
        }
        next_ += distance(next_, above->first) + padded(above->second.size);
      }
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::map<const std::byte*, Allocation> allocations_;
  std::byte* begin_;
  std::byte* next_;
};

Memory& memory() {
  static auto& instance = *new Memory;
  return instance;
}

cudaError_t allocate(Space space, void** pointer, std::size_t size) {
  if (pointer == nullptr) return cudaErrorInvalidValue;
  if (const cudaError_t refusal = refuse_in_capture(); refusal != cudaSuccess) return refusal;
  *pointer = size == 0 ? nullptr : memory().allocate(space, size, current_device());
  return size == 0 || *pointer != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t release(Space space, const void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  if (const cudaError_t refusal = refuse_in_capture(); refusal != cudaSuccess) return refusal;
  // Copies on any device may refer to the block.
  for (int device = 0; device < device_count(); ++device) {
    if (const cudaError_t error = drain(device); error != cudaSuccess) return error;
  }
  return memory().release(space, pointer) ? cudaSuccess : cudaErrorInvalidValue;
}

}  // namespace

Location locate(const void* pointer) { return memory().locate(static_cast<const std::byte*>(pointer)); }

void leak_device_memory(std::size_t size, int device) { memory().allocate(Space::device, size, device); }

std::byte* device_access(const void* pointer, std::size_t size, std::size_t alignment, int device,
                         const char* what) {
  const Location place = locate(pointer);
  if (place.space != Space::device || place.bytes == nullptr || place.device != device ||
      place.available < size) {
    complain("{}: {} bytes at {} are not within an allocation on device {}", what, size, pointer, device);
    raise_sticky_error(cudaErrorIllegalAddress);
    return nullptr;
  }
  if (reinterpret_cast<std::uintptr_t>(pointer) % alignment != 0) {
    complain("{}: {} is not aligned to {} bytes", what, pointer, alignment);
    raise_sticky_error(cudaErrorMisalignedAddress);
    return nullptr;
  }
  return place.bytes;
}

}  // namespace standin

using namespace standin;

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return runtime_call([&] { return allocate(Space::device, pointer, size); });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return runtime_call([&] { return allocate(Space::pinned, pointer, size); });
}

// The C++ overloads of cudaMallocHost call this one.
cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return cudaMallocHost(pointer, size);
}

cudaError_t cudaFree(void* pointer) {
  return runtime_call([&] { return release(Space::device, pointer); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return runtime_call([&] { return release(Space::pinned, pointer); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return runtime_call([&] {
    if (free != nullptr) *free = memory().free_bytes(current_device());
    if (total != nullptr) *total = settings().memory;
    return cudaSuccess;
  });
}
