#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

namespace dtest {

/// The bit of `cta_policy` that asks for copy engines in place of kernels.
inline constexpr int cta_policy_zero = 2;

using CommOptionValue = std::variant<std::string, bool, int>;

/// An option that a backend adds.
struct CommOptionKey {
  enum class Type : std::uint8_t { text, flag, number };  ///< In the order of CommOptionValue.

  std::string name;
  Type type = Type::number;
  int least = 0;  ///< Of a number, or of a text's length.
  int most = 0;
  int step = 1;  ///< A number must be a multiple of it.
};

/// The settings of one communicator, named after NCCL's. What is unset is left to the library.
struct CommOptions {
  std::optional<std::string> name = {};
  std::optional<bool> blocking = {};
  std::optional<int> traffic_class = {};
  std::optional<int> min_ctas = {};
  std::optional<int> max_ctas = {};
  std::optional<int> cga_cluster_size = {};
  std::optional<int> cta_policy = {};
  std::optional<int> nvls_ctas = {};
  std::optional<int> channels_per_net_peer = {};
  std::optional<std::string> net_name = {};
  std::optional<bool> split_share = {};
  std::optional<bool> shrink_share = {};
  std::optional<bool> collnet_enable = {};
  std::optional<bool> nvlink_centric_sched = {};
  std::optional<int> unique_ids = {};  ///< So many ranks share the work of a start from nothing.
  /// The keys that a backend adds: `.own = {{"hccl_buffer_size", 400}}`.
  std::map<std::string, CommOptionValue> own = {};

  /// The value of one of those. `T` must be its type.
  template <class T>
  [[nodiscard]] std::optional<T> get(const std::string& key) const {
    const auto found = own.find(key);
    return found == own.end() ? std::nullopt : std::optional{std::get<T>(found->second)};
  }

  friend bool operator==(const CommOptions&, const CommOptions&) = default;
};

}  // namespace dtest
