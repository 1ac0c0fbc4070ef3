// Reading the axes at the end of a case's id: "allreduce/exact/dtype=float32,count=4097".
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace dtest {

struct NamedValue {
  std::string_view name;
  std::string_view value;
};

/// They point into `id`. Empty for an id without any.
std::vector<NamedValue> axes_in_id(std::string_view id);

/// Empty if the id does not name that axis.
std::string_view value_in_id(std::string_view id, std::string_view axis);

/// 0 if it is missing, or no number.
std::uint64_t number_in_id(std::string_view id, std::string_view axis);

std::string without_axes(std::string_view id, std::initializer_list<std::string_view> axes);

}  // namespace dtest
