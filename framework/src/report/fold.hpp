// What the ids of many failing cases have in common.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace dtest {

using Ids = std::span<const std::string_view>;

/// Orders cases by their count, and then by their ranks.
std::pair<std::uint64_t, std::uint64_t> size_of_case(std::string_view id);

/// "all have count >= 4097; every dtype and op is affected". `tried` holds `failing` too. Empty if the axes
/// tell nothing.
std::string shared_axes(Ids failing, Ids tried);

}  // namespace dtest
