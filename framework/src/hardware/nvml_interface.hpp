// The part of NVML's binary interface that dtest calls. The library comes with the driver, and its header is
// missing from many toolkits. The layouts and numbers are those of nvml.h from CUDA 12 and 13.
#pragma once

#include <array>
#include <cstdint>

namespace dtest::nvml {

// NOLINTBEGIN(performance-enum-size): the sizes are NVML's
enum class Status : int {
  success = 0,
  invalid_argument = 2,
  not_supported = 3,
  not_found = 6,
  insufficient_power = 8,
  timeout = 10,
  irq_issue = 11,
  gpu_is_lost = 15,
  reset_required = 16,
};

enum class Field : unsigned {
  nvlink_common_mbps = 90,
  nvlink_count = 91,
  // The rest are of the link that `scope` names. NVLink 5 has the last three in place of the first three.
  nvlink_replays = 161,
  nvlink_recoveries = 162,
  nvlink_crc_errors = 163,
  nvlink_mbps = 164,
  nvlink_bad_packets = 208,
  nvlink_retrainings = 213,
  nvlink_failed_recoveries = 214,
};

enum class ValueType : int { unsigned_int = 1, unsigned_long = 2, unsigned_long_long = 3 };
enum class MemoryError : int { corrected = 0, uncorrected = 1 };
enum class EccCounter : int { since_driver_load = 0 };
enum class RemoteType : int { gpu = 0, nvswitch = 2, unknown = 0xff };
// NOLINTEND(performance-enum-size)

using Device = struct DeviceHandle*;
using EventSet = struct EventSetHandle*;

inline constexpr unsigned most_nvlinks = 36;
inline constexpr std::uint64_t xid_event = 0x8;

/// Bits of the reasons for a lower clock.
namespace clock_event {
inline constexpr std::uint64_t idle = 0x1;
inline constexpr std::uint64_t hardware_slowdown = 0x8;
inline constexpr std::uint64_t software_thermal = 0x20;
inline constexpr std::uint64_t hardware_thermal = 0x40;
inline constexpr std::uint64_t power_brake = 0x80;
}  // namespace clock_event

struct FieldValue {
  Field field{};
  unsigned scope = 0;
  std::int64_t timestamp = 0;
  std::int64_t latency = 0;
  ValueType type{};
  Status status = Status::not_supported;
  std::uint64_t bits = 0;  ///< A union, of which an `unsigned_int` fills the lower half.
};

struct PciInfo {
  std::array<char, 16> legacy_bus_id{};
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned device_id = 0;
  unsigned subsystem_id = 0;
  std::array<char, 32> bus_id{};
};

enum class FabricState : std::uint8_t { not_supported, not_started, in_progress, completed };

struct FabricInfo {
  std::array<unsigned char, 16> cluster{};
  Status status{};  ///< Valid once the state is `completed`.
  unsigned clique = 0;
  FabricState state{};
};

/// It replaces FabricInfo from driver 550 on.
struct FabricInfoV2 {
  unsigned version = sizeof(FabricInfoV2) | 2U << 24U;
  FabricInfo info;
  unsigned health = 0;
};

struct Event {
  Device device = nullptr;
  std::uint64_t type = 0;
  std::uint64_t xid = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

}  // namespace dtest::nvml
