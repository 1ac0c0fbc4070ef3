#include "core/case_id.hpp"

#include <algorithm>

#include "core/number.hpp"
#include "core/text.hpp"

namespace dtest {

std::vector<NamedValue> axes_in_id(std::string_view id) {
  std::vector<NamedValue> axes;
  for (const std::string_view pair : split(id.substr(id.rfind('/') + 1), ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return {};
    axes.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  }
  return axes;
}

std::string_view value_in_id(std::string_view id, std::string_view axis) {
  for (const auto& [name, value] : axes_in_id(id)) {
    if (name == axis) return value;
  }
  return {};
}

std::uint64_t number_in_id(std::string_view id, std::string_view axis) {
  return to_number<std::uint64_t>(value_in_id(id, axis)).value_or(0);
}

std::string without_axes(std::string_view id, std::initializer_list<std::string_view> axes) {
  const std::vector<NamedValue> all = axes_in_id(id);
  std::string rest{all.empty() ? id : id.substr(0, id.rfind('/'))};
  char separator = '/';
  for (const auto& [name, value] : all) {
    if (std::ranges::count(axes, name) > 0) continue;
    rest.append(1, separator).append(name).append("=").append(value);
    separator = ',';
  }
  return rest;
}

}  // namespace dtest
