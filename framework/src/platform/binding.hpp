// Which rank gets which GPU.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dtest {

enum class Surplus : std::uint8_t { refuse, idle, share };
inline constexpr auto surplus_names = std::to_array<std::string_view>({"refuse", "idle", "share"});

/// What one rank sees.
struct DeviceView {
  std::string host;
  int local_rank = 0;
  std::vector<std::string> uuids;  ///< By ordinal. At least one.
};

struct Binding {
  static constexpr int idle = -1;

  std::vector<int> ordinals;  ///< By rank.
  bool shared = false;        ///< Some GPU has several ranks.
};

/// Gives as many ranks as possible a GPU of their own, judged by UUID, lower ranks first. A rank prefers
/// the ordinal that equals its local rank. Throws UsageError if ranks are left and `surplus` is `refuse`.
Binding bind_ranks(const std::vector<DeviceView>& ranks, Surplus surplus);

}  // namespace dtest
