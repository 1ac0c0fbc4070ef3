#include "report/github.hpp"

#include <fcntl.h>

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "report/digest.hpp"
#include "report/files.hpp"
#include "report/overview.hpp"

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

bool quotes(const fs::path& path, const std::string& text) {
  try {
    return read_file(path, most_bytes_of_settings).find('"' + text + '"') != std::string::npos;
  } catch (const UsageError&) {
    return false;
  }
}

/// A failure names a file without its folder, and an annotation needs its path in the repository.
class Checkout {
 public:
  explicit Checkout(const fs::path& root) : root_(root) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    std::error_code error;
    fs::recursive_directory_iterator next{root, fs::directory_options::skip_permission_denied, error};
    for (; !error && next != fs::end(next); next.increment(error)) {
      if (std::chrono::steady_clock::now() > deadline) break;
      const fs::path& path = next->path();
      const std::string name = path.filename();
      std::error_code ignored;
      if (next->is_directory(ignored)) {
        if (name.starts_with('.') || fs::exists(path / "CMakeCache.txt", ignored))
          next.disable_recursion_pending();
      } else {
        paths_[name].push_back(path);
      }
    }
  }

  /// "file=src/ring.cpp,line=12," for the failure's site, or else for a call that its message names.
  [[nodiscard]] std::string properties_of(const Failure& failure, const std::string& test) const {
    std::string found = properties_at(failure.site, test);
    const std::string_view message = failure.message;
    constexpr std::string_view lead = " at ";
    for (auto at = message.find(lead); found.empty() && at != std::string_view::npos;
         at = message.find(lead, at + 1)) {
      found = properties_at(message.substr(at + lead.size()), test);
    }
    return found;
  }

 private:
  /// Empty unless `text` starts with a place such as "ring.cpp:12". Of several files with that name, it takes
  /// the one that declares the test.
  [[nodiscard]] std::string properties_at(std::string_view text, const std::string& test) const {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return "";
    const auto known = paths_.find(std::string{text.substr(0, colon)});
    text.remove_prefix(colon + 1);
    const std::string_view line = text.substr(0, text.find_first_not_of("0123456789"));
    if (known == paths_.end() || line.empty()) return "";
    std::vector<fs::path> paths = known->second;
    if (paths.size() > 1) std::erase_if(paths, [&](const fs::path& path) { return !quotes(path, test); });
    if (paths.size() != 1) return "";
    return fmt::format("file={},line={},", command_property(paths.front().lexically_relative(root_).string()),
                       line);
  }

  fs::path root_;
  std::map<std::string, std::vector<fs::path>> paths_;  ///< By file name.
};

struct Item {
  std::string title;
  std::string details;
  const Failure* failure;
  std::string test;
};

/// Those with the most cases first, as GitHub shows only the first few.
std::vector<Item> list_failures(const std::vector<TestDigest>& digests) {
  std::multimap<std::size_t, Item, std::greater<>> by_cases;
  for (const TestDigest& digest : digests) {
    for (const DistinctFailure& distinct : digest.failures) {
      if (distinct.status != Status::failed) continue;
      Failure shown = distinct.smallest;
      shown.message = printable(shown.message, most_message_bytes);  // so that the rerun line stays
      const std::string details =
          distinct.smallest_id + "\n" + explain(shown, digest.describe_others(distinct));
      by_cases.emplace(
          distinct.ids.size(),
          Item{short_line(fmt::format("{}/{}: {} ({})", digest.test.suite, digest.test.name, name(shown.kind),
                                      shown.site)),
               printable(details, 2 * most_message_bytes), &distinct.smallest, digest.test.name});
    }
  }
  std::vector<Item> items;
  items.reserve(by_cases.size());
  for (auto& entry : by_cases) items.push_back(std::move(entry.second));
  return items;
}

std::string verdict_line(const Run& run, int code) {
  return fmt::format("{}: {}", verdict_word(run, code), Tally{run}.describe());
}

std::string annotations(const std::vector<Item>& items) {
  const std::string workspace = environment("GITHUB_WORKSPACE");
  const Checkout checkout{workspace};
  std::string text;
  for (const Item& item : items) {
    text += fmt::format("::error {}title={}::{}\n", checkout.properties_of(*item.failure, item.test),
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
