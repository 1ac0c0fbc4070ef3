#include "commands/bench/workload_file.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <boost/program_options/parsers.hpp>

#include "core/spelling.hpp"
#include "util/errors.hpp"
#include "util/lines.hpp"
#include "util/text.hpp"

namespace dtest::bench {

std::vector<WorkloadLine> workload_lines(std::string bytes, const std::vector<std::string>& groups) {
  const std::vector<Line> all = content_lines(std::move(bytes));
  std::vector<std::string_view> names;
  std::vector<std::pair<std::string, WorkloadLine>> lines;
  for (const Line& each : all) {
    const std::string_view line = each.text;
    const int number = each.number;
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
