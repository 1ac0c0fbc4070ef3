#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace dtest {

/// Nothing unless all of `text` is a decimal number that the type holds.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{number} : std::nullopt;
}

}  // namespace dtest
