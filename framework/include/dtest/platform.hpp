// Devices and their memory: CUDA, or the host standing as one device.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <dtest/types.hpp>

namespace dtest {

struct DeviceProperties {
  std::string name;
  std::string uuid;    ///< "GPU-..."; empty on the host.
  std::string bus_id;  ///< Empty on the host.
  std::size_t memory_bytes = 0;
  int compute_capability = 0;  ///< 90 for 9.0; 0 on the host.
};

/// Bytes held through `Platform::allocate`.
struct MemoryStats {
  std::size_t current = 0;  ///< Asked for and not yet released.
  std::size_t peak = 0;     ///< The largest `current` since the last reset.
  std::size_t cached = 0;   ///< Released, and kept for reuse.
};

/// Owns a block of the platform's memory, which goes back to the pool with it.
class Memory {
 public:
  Memory() = default;
  explicit Memory(std::shared_ptr<void> block) : block_(std::move(block)) {}
  Memory(Memory&&) noexcept = default;
  Memory& operator=(Memory&&) noexcept = default;

  [[nodiscard]] void* data() const { return block_.get(); }

 private:
  std::shared_ptr<void> block_;
};

/// Calls throw dtest::Error when the library fails. A new platform derives from Runtime.
class Platform {
 public:
  Platform() = default;
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  virtual ~Platform() = default;

  /// "host", "cuda", or the name that a platform was registered with.
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// The environment variable that hides and orders devices; empty if there is none.
  [[nodiscard]] virtual std::string_view visibility_variable() const = 0;
  /// 0 when the platform cannot be used.
  [[nodiscard]] virtual int device_count() const = 0;
  [[nodiscard]] bool available() const { return device_count() > 0; }
  [[nodiscard]] virtual DeviceProperties properties(int device) const = 0;

  [[nodiscard]] virtual int current_device() const = 0;
  virtual void select_device(int device) = 0;
  /// Waits for all work on the current device.
  virtual void synchronize() = 0;

  /// Aligned to 256 bytes, and on this rank's own device whichever is current. It holds poison: 0x7fff in
  /// every 16 bits, which is a NaN in each floating-point type.
  [[nodiscard]] virtual Memory allocate(std::size_t bytes) = 0;
  virtual void empty_cache() = 0;
  [[nodiscard]] virtual MemoryStats memory_stats() const = 0;
  virtual void reset_peak_memory() = 0;
  /// How many more bytes this rank could allocate now, leaving their share to ranks on the same device.
  [[nodiscard]] virtual std::size_t available_memory() const = 0;

  /// Both copies are complete when they return.
  virtual void copy_to_device(void* device, const void* host, std::size_t bytes) = 0;
  virtual void copy_to_host(void* host, const void* device, std::size_t bytes) = 0;
};

/// Selects a device for a scope.
class DeviceGuard {
 public:
  DeviceGuard(Platform& platform, int device);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  Platform& platform_;
  int previous_;
};

}  // namespace dtest
