#include "core/case_key.hpp"

#include <algorithm>
#include <utility>

#include "core/spelling.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest {

void CaseKey::Builder::add(std::string_view axis, std::string_view value) {
  text.append(1, std::exchange(has_axes, true) ? ',' : '/').append(axis).append(1, '=').append(value);
}

CaseKey::CaseKey(std::string_view id) : id_(id), test_(id) {
  for (const std::string_view pair : split(id.substr(id.rfind('/') + 1), ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      axes_.clear();
      return;
    }
    axes_.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  }
  test_ = id.substr(0, id.rfind('/'));
}

std::string_view CaseKey::text(std::string_view axis) const {
  const auto found = std::ranges::find(axes_, axis, &Axis::name);
  return found == axes_.end() ? std::string_view{} : found->value;
}

std::uint64_t CaseKey::number(std::string_view axis) const {
  return to_number<std::uint64_t>(text(axis)).value_or(0);
}
Dtype CaseKey::dtype() const { return parse_dtype(text("dtype")); }
Op CaseKey::op() const { return parse_op(text("op")); }
Layout CaseKey::layout() const { return text("layout").empty() ? Layout{} : parse_layout(text("layout")); }

std::string CaseKey::without(std::initializer_list<std::string_view> axes) const {
  Builder rest{std::string{test_}};
  for (const auto& [axis, value] : axes_) {
    if (std::ranges::count(axes, axis) == 0) rest.add(axis, value);
  }
  return rest.text;
}

std::string CaseKey::with(std::string_view axes) const {
  // In "suite/n=3", the last part is the test's name.
  const bool has_axes = !axes_.empty() && test_.find('/') != std::string_view::npos;
  return axes.empty() ? std::string{id_} : std::string{id_}.append(1, has_axes ? ',' : '/').append(axes);
}

}  // namespace dtest
