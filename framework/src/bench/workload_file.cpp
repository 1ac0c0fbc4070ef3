#include "bench/workload_file.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <boost/program_options/parsers.hpp>

#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "runner/config_file.hpp"

namespace dtest::bench {

std::vector<WorkloadLine> workload_lines(std::string bytes, const std::vector<std::string>& groups) {
  const std::string text = as_plain_text(std::move(bytes));
  std::vector<std::string_view> names;
  std::vector<std::pair<std::string, WorkloadLine>> lines;
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[') && line.ends_with(']') && !trimmed(line.substr(1, line.size() - 2)).empty()) {
      names.push_back(trimmed(line.substr(1, line.size() - 2)));
    } else if (!line.starts_with('-')) {
      throw UsageError(
          fmt::format("line {}: '{}' is neither a [name] nor options such as -b 1M", number, line));
    } else {
      try {
        lines.push_back({names.empty() ? "" : normalized(names.back()),
                         {number, boost::program_options::split_unix(std::string{line})}});
      } catch (const std::exception& error) {
        throw UsageError(fmt::format("line {}: {}", number, error.what()));
      }
    }
  }
  std::set<std::string> chosen;
  for (const std::string& group : groups) {
    const std::string name = normalized(names.at(parse_choice("group", group, names)));
    if (std::ranges::count(lines, name, [](const auto& line) { return line.first; }) == 0)
      throw UsageError(fmt::format("the group '{}' is empty", group));
    chosen.insert(name);
  }
  std::vector<WorkloadLine> found;
  for (auto& [group, line] : lines) {
    if (chosen.empty() || chosen.contains(group)) found.push_back(std::move(line));
  }
  if (found.empty()) throw UsageError("it holds no workload");
  return found;
}

}  // namespace dtest::bench
