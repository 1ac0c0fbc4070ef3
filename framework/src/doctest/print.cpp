#include <dtest/print.hpp>

#include <algorithm>

#include <fmt/format.h>

#include "core/format.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_printed = 32;

/// With as many digits as tell it from any other value.
std::string print_element(const View& values, std::size_t index) {
  const Format format = format_of(values.dtype);
  const u64 bits = load(format, values.data, index);
  if (!format.is_float) {
    return format.is_signed ? std::to_string(static_cast<std::int64_t>(extend(format, bits)))
                            : std::to_string(bits);
  }
  const double value = decode_float(format, bits);
  return values.dtype == Dtype::float32 ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
}

bool are_equal(const View& left, const View& right, std::size_t index) {
  const Format format = format_of(left.dtype);
  const u64 first = load(format, left.data, index);
  const u64 second = load(format, right.data, index);
  return format.is_float ? decode_float(format, first) == decode_float(format, second) : first == second;
}

}  // namespace

std::string detail::print_elements(View values) {
  std::string text = "{";
  for (std::size_t index = 0; index < std::min(values.count, most_printed); ++index)
    text += (index == 0 ? "" : ", ") + print_element(values, index);
  return text + (values.count > most_printed ? fmt::format(", ... {} in all}}", values.count) : "}");
}

std::string detail::print_comparison(View left, const char* op, View right) {
  std::string text = print_elements(left) + op + print_elements(right);
  const std::size_t common = std::min(left.count, right.count);
  std::size_t index = 0;
  while (index < common && are_equal(left, right, index)) ++index;
  if (index < common && common > 1) {
    text += fmt::format("\nthe first difference is in element {}: {} and {}", index,
                        print_element(left, index), print_element(right, index));
  }
  return text;
}

}  // namespace dtest
