// Axis values as text: in case ids, and in the options that replace an axis.
#pragma once

#include <optional>

#include <dtest/sweep.hpp>

namespace dtest {

using detail::Value;

inline constexpr Value largest_count = Value{1} << 48;

std::string show_value(std::string_view axis, Value value, const Scope& scope);

/// Throws UsageError.
Value parse_value(std::string_view axis, std::string_view text, const Scope& scope);

/// Whether the axis counts around the ranks of the case's group.
inline bool is_within_group(std::string_view axis) { return axis == "root" || axis == "shift"; }

/// The value that an id need not name.
std::optional<Value> default_value(std::string_view axis, const Scope& scope);

}  // namespace dtest
