// How the plugin reaches a program's monitor. The program loads the plugin before NCCL does, and hands it a
// Listener. So the program need export no symbol, and in any other program the plugin asks NCCL for nothing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dtest::plugin {

/// In NCCL's own words.
struct NcclCall {
  const char* function;
  const char* dtype;
  std::size_t count;
  int root;
  void* stream;
  bool captured;
  const char* communicator;  ///< Null if it has no name.
  std::uint64_t communicator_id;
};

struct Listener {
  void (*connected)() noexcept;
  /// On the caller's thread. Returns a ticket, or 0 to hear no more of the call.
  std::uint64_t (*called)(const NcclCall& call) noexcept;
  /// On any thread, and for a graph perhaps many times. A message has a peer, and no algorithm or protocol.
  void (*launched)(std::uint64_t ticket, const char* algorithm, const char* protocol, int peer) noexcept;
};

/// The number in the name is the version of this file.
inline constexpr const char* attach_name = "dtest_attach_listener_1";
extern "C" [[gnu::visibility("default")]] void dtest_attach_listener_1(const Listener* listener);

}  // namespace dtest::plugin
