#include <cctype>
#include <iterator>

#include <fmt/format.h>

#include "core/timing.hpp"
#include "report/formats/formats.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// A spreadsheet takes a cell for a formula by its first character, whether it is in quotes or not.
std::string text_cell(std::string_view text) {
  const bool is_safe = text.empty() || std::isalnum(static_cast<unsigned char>(text.front())) != 0;
  std::string cell = is_safe ? "\"" : "\"'";
  for (const char c : printable_line(text)) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

}  // namespace

// The only text from a user starts the line, so that its quotes hold whichever separator a reader expects.
std::string samples_csv(const Run& run) {
  std::string text;
  for (const CaseRecord& record : run.cases) {
    if (!record.outcome.timing) continue;
    if (text.empty()) text = "id,status,checked,bytes,calls,launch,trial,microseconds\r\n";
    const Timing& timing = *record.outcome.timing;
    const std::string head = fmt::format("{},{},{},{},{}", text_cell(record.id), name(record.outcome.status),
                                         timing.checked, timing.bytes, timing.calls);
    for (std::size_t launch = 0; launch < timing.launches.size(); ++launch) {
      std::size_t trial = 0;
      for (const double sample : timing.launches[launch])
        fmt::format_to(std::back_inserter(text), "{},{},{},{}\r\n", head, launch + 1, ++trial, sample);
    }
  }
  return text;
}

}  // namespace dtest
