// How NCCL reads NCCL_ALGO and NCCL_PROTO, after parseList in its src/graph/tuning.cc. Pure.
#pragma once

#include <array>
#include <span>

#include "backend/nccl/preflight/rules.hpp"

namespace dtest::preflight {

/// The last NCCL whose algorithms and protocols dtest knows.
inline constexpr Release newest_known{2, 30};

// In the order of NCCL's numbers, which its log has in place of the names before 2.24.
inline constexpr auto nccl_algorithms = std::to_array<std::string_view>(
    {"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"});
inline constexpr auto nccl_protocols = std::to_array<std::string_view>({"LL", "LL128", "Simple"});

/// A variable that chooses among names.
struct ListVariable {
  const char* name;
  const char* noun;
  std::span<const std::string_view> choices;
  /// Whether NCCL before 2.24 goes on with a choice of its own when the list leaves none.
  bool has_fallback;
};

inline constexpr auto list_variables = std::to_array<ListVariable>(
    {{"NCCL_ALGO", "algorithm", nccl_algorithms, true}, {"NCCL_PROTO", "protocol", nccl_protocols, false}});

struct ValueFault {
  std::string text;       ///< Empty for a sound value.
  bool is_fatal = false;  ///< NCCL fails with it. Otherwise it ignores a part, or may know a later name.
};

/// `nccl` is {0, 0} if it is unknown, and then counts as the newest that dtest knows.
ValueFault fault_in(const ListVariable& variable, std::string_view value, Release nccl);

}  // namespace dtest::preflight
