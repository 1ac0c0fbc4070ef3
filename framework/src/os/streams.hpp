// Writing to standard output and standard error.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace dtest {

enum class Color : std::uint8_t { automatic, always, never };

/// `trust_terminal` is false under a launcher: Open MPI gives rank 0 a terminal even when the output is a
/// file.
bool use_color(Color choice, bool trust_terminal);

/// In bold and in the terminal's colour of this `code`, if `color`.
std::string painted(std::string_view text, int code, bool color);

/// To stdout, past stdio: the test's thread may have died holding its lock. False if it failed.
bool print_lines(const std::string& text);

/// As `print_lines`, for whole lines that a CI system is meant to obey.
bool print_verbatim(const std::string& lines);

/// "dtest: `text`" on stderr.
void print_problem(const std::string& text);

/// Takes one or more lines, without the last newline. It is `print_lines` unless the caller wants the text.
using LineSink = std::function<void(const std::string&)>;

}  // namespace dtest
