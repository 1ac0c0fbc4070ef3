// A buffer whose surroundings are watched much further than a Trial's guards reach. On the host, page
// protection shows reads and writes. On a device, margins full of poison show writes.
#pragma once

#include <optional>

#include <dtest/runtime.hpp>

#include "os/fenced_memory.hpp"

namespace dtest {

class WatchedBuffer {
 public:
  struct Trespass {
    bool writes = true;
    std::ptrdiff_t offset = 0;  ///< In bytes from the buffer's start. Inside it, for a write to an input.
  };

  /// On the host, a read shows from the first byte behind the buffer if `at_end`, and else before it.
  WatchedBuffer(Runtime& runtime, std::size_t bytes, bool at_end);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Call it once the buffer and its guards are filled.
  void watch(bool is_input);
  /// Ends the watch.
  [[nodiscard]] std::optional<Trespass> inspect();
  /// For a buffer that an abandoned call may still use.
  void abandon();

 private:
  Runtime& runtime_;
  std::size_t bytes_;
  std::optional<FencedMemory> fenced_;
  Memory with_margins_;
  std::byte* data_ = nullptr;
};

}  // namespace dtest
