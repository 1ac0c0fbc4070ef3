#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "nccl/descriptor.hpp"

namespace standin {

/// What all ranks must agree on in one collective.
struct Signature {
  std::size_t count;
  int type;
  int op;

  bool operator==(const Signature&) const = default;
};

/// The memory that a communicator's ranks share: a port and a buffer for each, and one buffer for results.
class Fabric {
 public:
  static constexpr std::size_t buffer_size = std::size_t{256} << 10;

  /// Written by its rank alone. All zero at first.
  struct alignas(64) Port {
    std::atomic<std::uint64_t> barriers;
    std::atomic<bool> connected;
    bool left_out;
    Signature signature;
  };

  /// Null, with errno set, if the file cannot be mapped.
  static std::unique_ptr<Fabric> map(const Descriptor& file, int rank, int size);

  Fabric(std::byte* base, int rank, int size) : base_(base), rank_(rank), size_(size) {}
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric();

  [[nodiscard]] Port& port(int rank) const;
  [[nodiscard]] std::byte* buffer(int rank) const;
  [[nodiscard]] std::byte* results() const { return buffer(size_); }

  /// A barrier in two halves, neither of which waits. It publishes all earlier writes.
  void arrive() const { ++port(rank_).barriers; }
  [[nodiscard]] bool all_arrived() const;

  void connect() const { port(rank_).connected = true; }
  [[nodiscard]] bool all_connected() const;

 private:
  std::byte* base_;
  int rank_;
  int size_;
};

}  // namespace standin
