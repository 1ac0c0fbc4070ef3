#include "os/streams.hpp"

#include <unistd.h>

#include <cstdio>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include "util/text.hpp"
#include "util/write_all.hpp"

namespace dtest {
namespace {

/// CI systems obey a log line that starts with "::" or holds "##[", which a test's text might.
std::string inert(const std::string& text) {
  std::string result;
  for (const std::string_view line : split(text, '\n')) {
    std::string copy{line};
    if (trimmed(line).starts_with("::")) copy.replace(copy.find(':'), 1, "\\x3a");
    boost::replace_all(copy, "##[", "#\\x23[");
    boost::replace_all(copy, "##vso[", "#\\x23vso[");
    result += copy + "\n";
  }
  return result;
}

}  // namespace

bool use_color(Color choice, bool trust_terminal) {
  if (choice != Color::automatic) return choice == Color::always;
  return trust_terminal && environment("NO_COLOR").empty() && environment("TERM") != "dumb" &&
         isatty(STDOUT_FILENO) == 1;
}

bool print_lines(const std::string& text) { return print_verbatim(inert(text)); }

bool print_verbatim(const std::string& lines) {
  if (ftrylockfile(stdout) == 0) {  // what the test printed comes first
    std::fflush(stdout);
    funlockfile(stdout);
  }
  return write_all(STDOUT_FILENO, lines);
}

void print_problem(const std::string& text) {
  write_all(STDERR_FILENO, inert("dtest: " + indented(printable(text), "  ")));
}

std::string painted(std::string_view text, int code, bool color) {
  return color ? fmt::format("\x1b[1;{}m{}\x1b[0m", code, text) : std::string{text};
}

}  // namespace dtest
