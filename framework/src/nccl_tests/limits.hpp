// How much a comparison reads before it refuses its input. docs/reference/command-line.md lists these.
#pragma once

#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include "util/errors.hpp"

namespace dtest {

struct SideLimit {
  std::uint64_t most;
  std::string_view unit;

  /// Throws UsageError for a `count` above the limit. Its message starts with `place`, if there is one.
  void check(std::uint64_t count, std::string_view place = "") const {
    if (count <= most) return;
    throw UsageError(fmt::format("{}{}more than {} {} is beyond compare's limit", place,
                                 place.empty() ? "" : ": ", most, unit));
  }
};

namespace side_limits {
inline constexpr SideLimit files{100'000, "files and folders on a side"};
inline constexpr SideLimit depth{32, "folders within each other"};
inline constexpr SideLimit cases{1'000'000, "cases on a side"};
inline constexpr SideLimit launches{100'000, "launches in a log"};
inline constexpr SideLimit rows{1'000'000, "rows in a log"};
inline constexpr SideLimit line{1 << 20, "bytes in a line"};
inline constexpr SideLimit ranks{10'000'000, "ranks"};
}  // namespace side_limits

}  // namespace dtest
