#include "nccl_tests/log_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include <fmt/format.h>

#include "util/lines.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_host_name = 255;

/// Of the sequence that `text` starts with: a colour, or a string such as Buildkite's time stamps.
std::size_t escape_length(std::string_view text) {
  if (text.size() < 2) return text.size();
  if (text[1] == '[') {
    std::size_t last = 2;
    while (last < text.size() && text[last] >= ' ' && text[last] < '@') ++last;
    return std::min(last + 1, text.size());
  }
  if (text[1] == ']' || text[1] == '_') {
    const std::size_t end = text.find_first_of("\a\x1b", 2);
    return end == npos ? text.size() : end + (text[end] == '\a' ? 1 : 0);
  }
  return std::min<std::size_t>(text[1] == '(' ? 3 : 2, text.size());
}

/// Where ":PID:TID " starts.
std::size_t find_process(std::string_view text) {
  const auto digits_end = [&](std::size_t colon) {
    const std::size_t end = text.find_first_not_of("0123456789", colon + 1);
    return end == colon + 1 ? npos : end;
  };
  // From the right, as a time stamp on the left looks the same.
  for (std::size_t at = text.size(); at-- > 0;) {
    if (text[at] != ':') continue;
    const std::size_t middle = digits_end(at);
    if (middle == npos || text[middle] != ':') continue;
    if (const std::size_t end = digits_end(middle); end != npos && text[end] == ' ') return at;
  }
  return npos;
}

/// How much of `word` is a row's, if the name of an unknown host follows.
std::size_t figure_length(std::string_view word) {
  for (const std::string_view whole : {"N/A", "-1", "0e+00"}) {
    if (word.starts_with(whole)) return whole.size();
  }
  if (word.starts_with('0') && !word.starts_with("0.")) return 1;
  double ignored = 0;
  if (word.empty() || word[0] < '0' || word[0] > '9') return 0;
  return static_cast<std::size_t>(std::from_chars(word.data(), word.data() + word.size(), ignored).ptr -
                                  word.data());
}

}  // namespace

std::string log_as_text(std::string bytes) {
  std::string text = as_plain_text(std::move(bytes));
  std::erase(text, '\0');
  return text;
}

std::string undecorated(std::string_view line) {
  std::string plain;
  std::size_t tag = npos;  // the last '[' in `plain`
  while (!line.empty()) {
    if (line.front() == '\x1b') {
      line.remove_prefix(escape_length(line));
      continue;
    }
    if (line.front() == '[') tag = plain.size();
    plain += line.front();
    line.remove_prefix(1);
    if (tag != npos && (plain.ends_with("]<stdout>:") || plain.ends_with("]<stderr>:")))
      plain.replace(std::exchange(tag, npos), npos, " ");
  }
  return plain;
}

std::string_view before_nccl_message(std::string_view line, const std::set<std::string, std::less<>>& hosts) {
  if (const std::size_t banner = line.find("NCCL version ");
      banner != npos && line.find(" NCCL INFO") == npos)
    return line.substr(0, banner);
  std::size_t level = npos;
  for (const std::string_view name : {" NCCL INFO", " NCCL WARN", " NCCL TRACE", " NCCL CALL"})
    level = std::min(level, line.find(name));
  if (level == npos) return line;
  const std::size_t process = find_process(line.substr(0, level + 1));
  if (process == npos) return {};
  line = line.substr(0, process);

  std::size_t host = std::min(line.size(), longest_host_name);
  while (host > 0 && !hosts.contains(line.substr(line.size() - host))) --host;
  if (host == 0) {
    const std::string_view word = line.substr(line.find_last_of(" \t") + 1);
    host = word.size() - figure_length(word);
  }
  line.remove_suffix(host);
  // NCCL_DEBUG_TIMESTAMP_LEVELS puts "[date time] " before the host.
  return line.ends_with("] ") ? line.substr(0, line.rfind('[')) : line;
}

bool reports_failure(std::string_view line) {
  constexpr auto phrases = std::to_array<std::string_view>(
      {"Test failure", "Test NCCL failure", "Test CUDA failure", "Test timeout",
       // mpirun, srun, pdsh or clush, ssh, and a shell
       "exited on signal", "exited with non-zero status", "Exited with exit code", "exited with exit code",
       "ssh: connect to host", "Segmentation fault"});
  const auto has = [&](std::string_view phrase) {
    // A script that looks for these words has them in quotes.
    const std::size_t at = line.find(phrase);
    return at != npos && (at == 0 || (line[at - 1] != '"' && line[at - 1] != '\''));
  };
  // The second footer fails a launch that is below NCCL_TESTS_MIN_BW.
  return std::ranges::any_of(phrases, has) || says_failed(text_after(line, "Avg bus bandwidth").value_or(""));
}

bool says_failed(std::string_view verdict) {
  return trimmed(verdict).starts_with(':') && text_after(verdict, "FAILED");
}

std::string nccl_library_name(std::uint64_t code) {
  return fmt::format("nccl {}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

std::string without_digits(std::string_view name) {
  std::string rest{name};
  std::erase_if(rest, [](char c) { return c >= '0' && c <= '9'; });
  return rest;
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::size_t start = line.find_first_not_of(" \t"); start != npos;) {
    const std::size_t end = std::min(line.find_first_of(" \t", start), line.size());
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(" \t", end);
  }
  return words;
}

std::optional<std::string_view> text_after(std::string_view line, std::string_view key) {
  const std::size_t at = line.find(key);
  if (at == npos) return std::nullopt;
  return line.substr(at + key.size());
}

}  // namespace dtest
