#include "runner/config_file.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace dtest {
namespace {

/// PowerShell's `>` and Notepad's "Unicode" write UTF-16.
std::string to_utf8(std::string bytes) {
  const bool little = bytes.starts_with("\xff\xfe");
  if (!little && !bytes.starts_with("\xfe\xff")) return bytes;
  std::u16string units;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto low = static_cast<unsigned char>(bytes[little ? i : i + 1]);
    const auto high = static_cast<unsigned char>(bytes[little ? i + 1 : i]);
    units += static_cast<char16_t>(high << 8 | low);
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

/// A '#' begins a comment only after a blank and outside quotes.
std::string unquoted(std::string_view value, int line) {
  if (!value.starts_with('"') && !value.starts_with('\'')) {
    return std::string{trimmed(value.substr(0, std::min(value.find(" #"), value.find("\t#"))))};
  }
  const std::size_t end = value.find(value.front(), 1);
  const std::string_view rest = end == std::string_view::npos ? "?" : trimmed(value.substr(end + 1));
  if (!rest.empty() && !rest.starts_with('#')) {
    throw UsageError(fmt::format("line {}: quotes have to enclose the whole value: {}", line, value));
  }
  return std::string{value.substr(1, end - 1)};
}

}  // namespace

std::string as_plain_text(std::string bytes) {
  std::string text = to_utf8(std::move(bytes));
  boost::replace_all(text, "\xef\xbb\xbf", "");
  boost::replace_all(text, "\xc2\xa0", " ");  // no-break spaces, as pasted from a web page
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::vector<Setting> parse_config(std::string bytes) {
  const std::string text = as_plain_text(std::move(bytes));
  std::vector<Setting> settings;
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trimmed(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';') || line == "[dtest]") continue;
    if (line.starts_with("--")) line.remove_prefix(2);
    const std::size_t end = std::min(line.find_first_of("=: \t"), line.size());
    std::string name = lower_case(line.substr(0, end));
    std::ranges::replace(name, '_', '-');
    std::string_view value = trimmed(line.substr(end));
    const bool assigned = value.starts_with('=') || value.starts_with(':');
    if (assigned) value = trimmed(value.substr(1));
    if (value.starts_with('#')) value = {};
    if (name.empty()) throw UsageError(fmt::format("line {}: no option's name before '{}'", number, line));
    settings.push_back({number, name, unquoted(value, number), assigned || !value.empty()});
  }
  return settings;
}

}  // namespace dtest
