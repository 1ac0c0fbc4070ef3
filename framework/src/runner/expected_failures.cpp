#include "runner/expected_failures.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/prefixed.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/files.hpp"
#include "runner/config_file.hpp"

namespace dtest {

ExpectedFailures::ExpectedFailures(const std::string& path) {
  const std::string text = prefixed("--expected-failures: ", [&] { return as_plain_text(read_file(path)); });
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trimmed(line);
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t end = std::min({line.find(" #"), line.find("\t#"), line.size()});
    std::string_view glob = trimmed(line.substr(0, end));
    // As copied from a rerun line.
    if (glob.size() > 1 && (glob.front() == '"' || glob.front() == '\'') && glob.back() == glob.front())
      glob = glob.substr(1, glob.size() - 2);
    if (glob != printable_line(glob))
      throw UsageError(fmt::format("--expected-failures: line {} of {} is not plain text", number, path));
    const std::string_view reason = trimmed(line.substr(std::min(end + 2, line.size())));
    entries_.push_back({std::string{glob},
                        printable_line(fmt::format("expected by line {} of {}{}{}", number, file_name(path),
                                                   reason.empty() ? "" : ": ", reason))});
  }
}

bool ExpectedFailures::Entry::matches(const std::string& id, const std::string& test) const {
  return matches_glob(glob, id) || matches_glob(glob, test) ||
         normalized(glob) == normalized(test.substr(0, test.find('/')));
}

void ExpectedFailures::consider(const std::string& id, const std::string& test) {
  for (Entry& entry : entries_) entry.matched = entry.matched || entry.matches(id, test);
}

std::vector<std::string> ExpectedFailures::unmatched() const {
  std::vector<std::string> globs;
  for (const Entry& entry : entries_) {
    if (!entry.matched) globs.push_back(entry.glob);
  }
  return globs;
}

void ExpectedFailures::apply(const std::string& id, const std::string& test, Outcome& outcome) const {
  if (outcome.status != Status::failed) return;
  const auto entry =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.matches(id, test); });
  if (entry == entries_.end()) return;
  outcome.status = Status::known;
  for (Failure& failure : outcome.failures) {
    if (failure.known.empty()) failure.known = entry->description;
  }
}

}  // namespace dtest
