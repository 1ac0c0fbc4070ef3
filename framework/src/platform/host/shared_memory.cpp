#include "platform/host/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

#include <fmt/format.h>

namespace dtest {
namespace {

/// It takes over the descriptor, which a peer opens for as long as the memory lives.
Memory map_descriptor(int descriptor, std::size_t bytes, const std::string& what) {
  void* const block = descriptor < 0 || ftruncate(descriptor, static_cast<off_t>(bytes)) != 0
                          ? MAP_FAILED
                          : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (block == MAP_FAILED) {
    const std::string reason = std::generic_category().message(errno);
    close(descriptor);
    throw Error(fmt::format("cannot map {} bytes of {}: {}", bytes, what, reason));
  }
  return Memory{{block, [=](void* mapped) {
                   munmap(mapped, bytes);
                   close(descriptor);
                 }}};
}

}  // namespace

Runtime::Shared allocate_shared_memory(std::size_t bytes) {
  const int descriptor = memfd_create("dtest", MFD_CLOEXEC);
  return {map_descriptor(descriptor, bytes, "shared memory"),
          fmt::format("/proc/{}/fd/{}", getpid(), descriptor)};
}

Memory map_shared_memory(const std::string& handle, std::size_t bytes) {
  return map_descriptor(open(handle.c_str(), O_RDWR | O_CLOEXEC), bytes, "a peer's memory at " + handle);
}

}  // namespace dtest
