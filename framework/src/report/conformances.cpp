#include "report/conformances.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/case_key.hpp"
#include "util/text.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Conformance, cases, dtypes, ops, group_sizes, min_count, max_count)

void Conformance::add(const std::string& id, int ranks) {
  const CaseKey key{id};
  ++cases;
  group_sizes.insert(ranks);
  if (!key.text("dtype").empty()) dtypes.emplace(key.text("dtype"));
  if (!key.text("op").empty()) ops.emplace(key.text("op"));
  if (key.count() == 0) return;
  min_count = min_count == 0 ? key.count() : std::min(min_count, key.count());
  max_count = std::max(max_count, key.count());
}

std::vector<std::string> conformance_lines(const Run& run) {
  const auto found = run.sections.find(conformances_section);
  std::vector<std::string> lines;
  if (found == run.sections.end()) return lines;
  const auto listed = [](const std::set<std::string>& names, const char* noun) {
    if (names.size() > 4) return "; " + counted(names.size(), noun);
    return names.empty() ? "" : fmt::format("; {}", fmt::join(names, ", "));
  };
  for (const auto& [name, each] : parse_json(found->second).get<std::map<std::string, Conformance>>()) {
    lines.push_back(printable_line(
        fmt::format("checked {}: {} on groups of {}{}{}{}", name, counted(each.cases, "case"),
                    fmt::join(each.group_sizes, ", "), listed(each.dtypes, "type"), listed(each.ops, "op"),
                    each.max_count == 0 ? ""
                    : each.min_count == each.max_count
                        ? "; " + counted(each.max_count, "element")
                        : fmt::format("; {} to {} elements", each.min_count, each.max_count))));
  }
  return lines;
}

}  // namespace dtest
