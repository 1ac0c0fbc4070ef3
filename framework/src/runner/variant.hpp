#pragma once

#include <compare>
#include <cstddef>
#include <string_view>

namespace dtest {

/// The axes that choose a case's communicator, besides its group size. Each is an index into the Scope's
/// list.
struct Variant {
  std::size_t algorithm = 0;
  std::size_t protocol = 0;
  std::size_t mode = 0;

  friend auto operator<=>(const Variant&, const Variant&) = default;
};

inline bool is_blocking(std::string_view mode) { return !mode.starts_with("nonblocking"); }

}  // namespace dtest
