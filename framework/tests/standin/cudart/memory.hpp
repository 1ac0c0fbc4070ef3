#pragma once

// A device pointer is an address in a range that is never accessible, so any host access faults. The bytes
// live in a heap block of their own, where AddressSanitizer sees a kernel's overruns.

#include <cstddef>

namespace standin {

enum class Space { pageable, pinned, device };

struct Location {
  Space space = Space::pageable;
  std::byte* bytes = nullptr;  ///< Null for a device address outside every allocation.
  std::size_t available = 0;   ///< From here to the end of the allocation.
  int device = 0;
};

Location locate(const void* pointer);

void leak_device_memory(std::size_t size, int device);

/// The bytes behind a pointer that device code dereferences. A bad access raises the sticky error that a GPU
/// would, says why, and gives null.
std::byte* device_access(const void* pointer, std::size_t size, std::size_t alignment, int device,
                         const char* what);

}  // namespace standin
