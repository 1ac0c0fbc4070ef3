#include "util/lines.hpp"

#include <iconv.h>

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "util/text.hpp"

namespace dtest {
namespace {

/// PowerShell's `>` and Notepad's "Unicode" write UTF-16.
std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

/// A quote counts only around whole words, so that "it's" opens none.
std::size_t find_comment(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '#' && at > 0 && is_among(line[at - 1], " \t")) return at;
    if (!is_among(line[at], "\"'") || (at > 0 && !is_among(line[at - 1], " \t=:"))) continue;
    const std::size_t end = line.find(line[at], at + 1);
    if (end == std::string_view::npos) continue;
    const char next = end + 1 < line.size() ? line[end + 1] : ' ';
    if (next == '#') return end + 1;
    if (is_among(next, " \t")) at = end;
  }
  return line.size();
}

}  // namespace

std::string as_plain_text(std::string bytes) {
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::string text = is_utf16 ? from_utf16(std::move(bytes)) : std::move(bytes);
  boost::replace_all(text, "\xef\xbb\xbf", "");
  boost::replace_all(text, "\xc2\xa0", " ");  // no-break spaces, as pasted from a web page
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::vector<Line> content_lines(std::string bytes) {
  const std::string text = as_plain_text(std::move(bytes));
  std::vector<Line> lines;
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trimmed(line);
    if (line.empty() || is_among(line.front(), "#;")) continue;
    const std::size_t end = find_comment(line);
    lines.push_back({number, std::string{trimmed(line.substr(0, end))},
                     std::string{trimmed(line.substr(std::min(end + 1, line.size())))}});
  }
  return lines;
}

std::string_view unquoted(std::string_view text) {
  const bool is_quoted = text.size() > 1 && is_among(text.front(), "\"'") && text.back() == text.front();
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace dtest
