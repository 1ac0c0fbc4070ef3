#include "report/github.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>

#include "report/console.hpp"
#include "report/digest.hpp"
#include "report/overview.hpp"
#include "util/errors.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_message_bytes = 3000;
constexpr std::size_t most_line_bytes = 500;
// GitHub drops a step's whole summary at 1 MiB, and a step may hold several runs.
constexpr std::size_t most_failure_bytes = 48'000;
constexpr std::size_t most_in_summary = 12;

/// A journal is a file that anyone may have edited, so its text is made safe once more.
std::string short_line(const std::string& text) { return printable(printable_line(text), most_line_bytes); }

/// For a workflow command, whose properties also end at ',' and ':'.
std::string command_text(std::string_view text, std::string_view special = "%\r\n") {
  std::string result;
  for (const char c : text) {
    if (c == '[' && (result.ends_with("##") || result.ends_with("##vso"))) {
      result += "\\x5b";  // The older form of a command counts anywhere in a line.
    } else if (special.find(c) != std::string_view::npos) {
      result += fmt::format("%{:02X}", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  return result;
}

std::string command_property(std::string_view text) { return command_text(text, "%\r\n:,"); }

std::string markdown_text(const std::string& text) {
  std::string result;
  for (const char c : short_line(text)) {
    if (std::string_view{"\\`*_[]<>&#|~!$:@"}.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

/// Markdown has no effect inside <pre>.
std::string markdown_block(std::string_view text) {
  std::string result = "<pre>\n";
  for (const char c : text)
    result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return result + "\n</pre>\n\n";
}

/// "file=src/ring.cpp,line=12,", or nothing. The build may have had the checkout in another place, so this
/// takes the longest end of the compiler's path that the workspace has.
std::string location_properties(const SourceLocation& location) {
  const fs::path workspace = environment("GITHUB_WORKSPACE");
  const std::string whole = "/" + fs::path{location.file}.lexically_normal().string();
  for (auto at = whole.find('/'); at != std::string::npos && location.line > 0;
       at = whole.find('/', at + 1)) {
    const std::string path = whole.substr(at + 1);
    std::error_code ignored;
    if (!path.starts_with('/') && !path.starts_with("../") && fs::is_regular_file(workspace / path, ignored))
      return fmt::format("file={},line={},", command_property(path), location.line);
  }
  return "";
}

struct Item {
  std::string title;
  std::string details;
  SourceLocation location;
  std::size_t cases = 0;
};

/// Those with the most cases first, as GitHub shows only the first few.
std::vector<Item> list_failures(const std::vector<TestDigest>& digests) {
  std::vector<Item> items;
  for (const TestDigest& digest : digests) {
    for (const DistinctFailure& distinct : digest.failures) {
      if (distinct.status != Status::failed) continue;
      Failure shown = distinct.smallest;
      shown.message = printable(shown.message, most_message_bytes);  // so that the rerun line stays
      const std::string details =
          distinct.smallest_id + "\n" + explain(shown, digest.describe_others(distinct));
      items.push_back({short_line(fmt::format("{}/{}: {} ({})", digest.test.suite, digest.test.name,
                                              name(shown.kind), shown.site)),
                       printable(details, 2 * most_message_bytes), shown.location, distinct.ids.size()});
    }
  }
  std::ranges::stable_sort(items, std::greater{}, &Item::cases);
  return items;
}

std::string verdict_line(const Run& run, int code) {
  return fmt::format("{}: {}", verdict_word(run, code), Tally{run}.describe());
}

std::string annotations(const std::vector<Item>& items) {
  std::string text;
  for (const Item& item : items) {
    text += fmt::format("::error {}title={}::{}\n", location_properties(item.location),
                        command_property(item.title), command_text(item.details));
  }
  return text;
}

std::string list_reasons(std::string_view heading, const std::map<std::string, std::size_t>& reasons) {
  if (reasons.empty()) return "";
  std::string text = fmt::format("### {}\n\n", heading);
  std::size_t listed = 0;
  for (const auto& [reason, cases] : reasons) {
    if (++listed <= most_in_summary)
      text += fmt::format("- {}: {}\n", counted(cases, "case"), markdown_text(reason));
  }
  if (listed > most_in_summary) text += fmt::format("- and {}\n", counted(listed - most_in_summary, "other"));
  return text + "\n";
}

std::string summary(const Run& run, int code, const std::vector<TestDigest>& digests,
                    const std::vector<Item>& items) {
  const RunInfo& info = run.info;
  std::string text = fmt::format("\n## dtest {}\n\n", verdict_line(run, code));
  if (!info.ranks.empty()) {
    text += markdown_text(fmt::format("{}, backend {} ({}), level {}, seed {}, {:.1f} s",
                                      counted(count_active(info.ranks), "rank"), info.backend,
                                      info.backend_version, info.level, info.seed, run.seconds)) +
            "\n\n";
  }
  if (const std::string notice = notice_of(run); !notice.empty())
    text += fmt::format("**Notice:** {}\n\n", markdown_text(notice));

  std::size_t left_out = 0;
  for (const Item& item : items) {
    const std::string section =
        fmt::format("### {}\n\n{}", markdown_text(item.title), markdown_block(item.details));
    if (text.size() + section.size() <= most_failure_bytes) {
      text += section;
    } else {
      ++left_out;
    }
  }
  if (left_out > 0) text += fmt::format("And {}: see the reports.\n\n", counted(left_out, "other failure"));

  const Excuses excuses{digests};
  return text + list_reasons("Known defects", excuses.known) + list_reasons("Skipped", excuses.skips);
}

}  // namespace

bool reports_to_github(std::optional<bool> choice) {
  return choice.value_or(environment("GITHUB_ACTIONS") == "true");
}

void report_to_github(const Run& run, int code) {
  const std::vector<TestDigest> digests = digest_tests(run);
  const std::vector<Item> items = list_failures(digests);
  if (!items.empty()) {
    print_verbatim(annotations(items));
  } else if (code != exit_code::passed) {
    print_verbatim(fmt::format("::error title=dtest::{}\n", verdict_line(run, code)));
  }

  const std::string path = environment("GITHUB_STEP_SUMMARY");
  if (path.empty()) return;
  try {
    File{path, O_WRONLY | O_CREAT | O_APPEND}.write(summary(run, code, digests, items));
  } catch (const UsageError& error) {
    print_problem(fmt::format("warning: no step summary: {}", error.what()));
  }
}

}  // namespace dtest
