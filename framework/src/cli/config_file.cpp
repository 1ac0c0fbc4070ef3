#include "cli/config_file.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/lines.hpp"
#include "util/text.hpp"

namespace dtest {

std::vector<Setting> parse_config(std::string bytes) {
  std::vector<Setting> settings;
  for (const auto& [number, text, comment] : content_lines(std::move(bytes))) {
    if (text == "[dtest]") continue;
    const std::string_view line = std::string_view{text}.substr(text.starts_with("--") ? 2 : 0);
    const std::size_t end = std::min(line.find_first_of("=: \t"), line.size());
    std::string name = lower_case(line.substr(0, end));
    std::ranges::replace(name, '_', '-');
    if (name.empty()) throw UsageError(fmt::format("line {}: no option's name before '{}'", number, line));

    std::string_view value = trimmed(line.substr(end));
    const bool assigned = value.starts_with('=') || value.starts_with(':');
    if (assigned) value = trimmed(value.substr(1));
    if (value.starts_with('#')) value = {};
    if (value.find_first_of("\"'") == 0 && value.find(value.front(), 1) != value.size() - 1)
      throw UsageError(fmt::format("line {}: quotes have to enclose the whole value: {}", number, value));
    settings.push_back({number, name, std::string{unquoted(value)}, assigned || !value.empty()});
  }
  return settings;
}

}  // namespace dtest
