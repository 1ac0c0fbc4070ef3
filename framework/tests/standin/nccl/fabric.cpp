#include "nccl/fabric.hpp"

#include <sys/mman.h>

namespace standin {
namespace {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "ports are shared between processes");

// The mapping holds the buffers, then the ports, then the channels.

std::size_t ports_offset(int ranks) {
  const auto n = static_cast<std::size_t>(ranks);
  return (n + 1 + n * n) * Fabric::buffer_size;
}

std::size_t mapping_size(int ranks) {
  const auto n = static_cast<std::size_t>(ranks);
  return ports_offset(ranks) + n * sizeof(Fabric::Port) + n * n * sizeof(Fabric::Channel);
}

}  // namespace

std::unique_ptr<Fabric> Fabric::map(const Descriptor& file, int rank, int size) {
  // Every rank sets the same length, so it does not matter who comes first.
  if (ftruncate(file.get(), static_cast<off_t>(mapping_size(size))) != 0) return nullptr;
  void* base = mmap(nullptr, mapping_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (base == MAP_FAILED) return nullptr;
  return std::make_unique<Fabric>(static_cast<std::byte*>(base), rank, size);
}

Fabric::~Fabric() { munmap(base_, mapping_size(size_)); }

Fabric::Port& Fabric::port(int rank) const {
  return reinterpret_cast<Port*>(base_ + ports_offset(size_))[rank];
}

Fabric::Channel& Fabric::channel(int from, int to) const {
  return reinterpret_cast<Channel*>(&port(0) + size_)[from * size_ + to];
}

std::byte* Fabric::channel_buffer(int from, int to) const { return buffer(size_ + 1 + from * size_ + to); }

std::byte* Fabric::buffer(int rank) const { return base_ + static_cast<std::size_t>(rank) * buffer_size; }

bool Fabric::all_arrived() const {
  const std::uint64_t mine = port(rank_).barriers;
  for (int rank = 0; rank < size_; ++rank) {
    if (port(rank).barriers < mine) return false;
  }
  return true;
}

}  // namespace standin
