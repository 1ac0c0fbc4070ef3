#include "plan/expected_failures.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/spelling.hpp"
#include "util/errors.hpp"
#include "util/files.hpp"
#include "util/lines.hpp"
#include "util/text.hpp"

namespace dtest {

ExpectedFailures::ExpectedFailures(const std::string& path) {
  const auto read = [&] { return read_file(path, most_bytes_of_settings); };
  for (const auto& [number, text, reason] : content_lines(prefixed("--expected-failures: ", read))) {
    const std::string glob{unquoted(text)};  // as copied from a rerun line
    if (glob != printable_line(glob))
      throw UsageError(fmt::format("--expected-failures: line {} of {} is not plain text", number, path));
    entries_.push_back(
        {glob, printable_line(fmt::format("expected by line {} of {}{}{}", number, file_name(path),
                                          reason.empty() ? "" : ": ", reason))});
  }
  std::vector<std::string> globs;
  for (const Entry& entry : entries_) {
    by_suite_.emplace(normalized(entry.glob), globs.size());
    globs.push_back(entry.glob);
  }
  index_ = GlobIndex{globs};
}

std::vector<std::size_t> ExpectedFailures::matches(const std::string& id, const std::string& test,
                                                   bool unmatched_only) const {
  // An id starts with its test, so the candidates for the one include those for the other.
  std::vector<std::size_t> found = index_.candidates(id);
  std::erase_if(found, [&](std::size_t index) {
    const Entry& entry = entries_[index];
    return (unmatched_only && entry.matched) ||
           !(matches_glob(entry.glob, id) || matches_glob(entry.glob, test));
  });
  const auto [first, last] = by_suite_.equal_range(normalized(test.substr(0, test.find('/'))));
  for (auto entry = first; entry != last; ++entry) found.push_back(entry->second);
  return found;
}

void ExpectedFailures::consider(const std::string& id, const std::string& test) {
  for (const std::size_t index : matches(id, test, true)) entries_[index].matched = true;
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
  const std::vector<std::size_t> found = matches(id, test, false);
  if (found.empty()) return;
  outcome.status = Status::known;
  for (Failure& failure : outcome.failures) {
    if (failure.known.empty()) failure.known = entries_[std::ranges::min(found)].description;
  }
}

}  // namespace dtest
