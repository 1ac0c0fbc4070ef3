#pragma once

#include <charconv>
#include <cmath>
#include <memory>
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

/// Reads a number from the front of `text`, and leaves the rest there.
template <class Number, class... Base>
bool take(std::string_view& text, Number& number, Base... base) {
  const char* const begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), number, base...);
  text.remove_prefix(static_cast<std::size_t>(end - begin));
  return error == std::errc{};
}

/// Nothing unless the whole word is a finite number.
inline std::optional<double> number_in(std::string_view word) {
  const auto number = to_number<double>(word);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace dtest
