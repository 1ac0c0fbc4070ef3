// Keeps released blocks for reuse. Freeing device memory is slow, and can block behind a stuck collective.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include <dtest/platform.hpp>

namespace dtest {

/// Safe on any thread. A block keeps its pool alive, so the two functions must not refer to a platform.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  /// `obtain` returns null when memory is short.
  Pool(std::function<void*(std::size_t)> obtain, std::function<void(void*)> give_back);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  Memory allocate(std::size_t bytes);
  void empty_cache();
  [[nodiscard]] MemoryStats stats() const;
  void reset_peak();

  /// Blocks are numbered as they are handed out.
  [[nodiscard]] std::uint64_t next_number() const;
  [[nodiscard]] std::size_t bytes_held_since(std::uint64_t number) const;
  /// Those blocks no longer count there.
  void excuse_since(std::uint64_t number);
  /// Whether it points into a block that was released.
  [[nodiscard]] bool is_released(const void* address) const;

  /// Blocks in use now are never reused or freed: an abandoned call may still write to them.
  void retire_blocks_in_use();

 private:
  void free_cached();

  std::function<void*(std::size_t)> obtain_;
  std::function<void(void*)> give_back_;
  mutable std::mutex mutex_;
  std::multimap<std::size_t, void*> cache_;
  MemoryStats stats_;
  std::uint64_t next_number_ = 0;
  std::map<std::uint64_t, std::size_t> held_;
  unsigned generation_ = 0;
};

}  // namespace dtest
