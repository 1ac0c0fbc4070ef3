#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace standin {

// These have NCCL's numbers, which its log prints before 2.24.
enum class Algorithm { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat };
enum class Protocol { ll, ll128, simple };

/// As NCCL_ALGO and NCCL_PROTO spell them.
constexpr std::array<std::string_view, 7> algorithm_names{
    "Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"};
constexpr std::array<std::string_view, 3> protocol_names{"LL", "LL128", "Simple"};

/// The algorithm and the protocol that a collective runs on.
struct Path {
  Algorithm algorithm;
  Protocol protocol;

  bool operator==(const Path&) const = default;

  [[nodiscard]] bool uses_nvls() const {
    return algorithm == Algorithm::nvls || algorithm == Algorithm::nvls_tree;
  }

  /// Such as Ring/Simple.
  [[nodiscard]] std::string name() const {
    return std::string(algorithm_names.at(static_cast<std::size_t>(algorithm)))
        .append("/")
        .append(protocol_names.at(static_cast<std::size_t>(protocol)));
  }

  /// As the log spells them from 2.24, and as a profiler is told.
  [[nodiscard]] const char* algorithm_label() const {
    constexpr std::array labels{"TREE",      "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS",
                                "NVLS_TREE", "PAT"};
    return labels.at(static_cast<std::size_t>(algorithm));
  }
  [[nodiscard]] const char* protocol_label() const {
    constexpr std::array labels{"LL", "LL128", "SIMPLE"};
    return labels.at(static_cast<std::size_t>(protocol));
  }
};

}  // namespace standin
