// The files that people write by hand: --config, --expected-failures and --workloads.
#pragma once

#include <string>
#include <vector>

namespace dtest {

/// A file as an editor saved it, in UTF-8 with plain spaces and newlines. A byte order mark names UTF-16.
std::string as_plain_text(std::string bytes);

struct Line {
  int number = 0;
  std::string text;     ///< Trimmed, and never empty.
  std::string comment;  ///< What follows its '#'.
};

/// The lines that say something. A line that starts with '#' or ';' is a comment. So is the rest of a line
/// from a '#' that follows a blank, outside quotes.
std::vector<Line> content_lines(std::string bytes);

/// Without the pair of quotes that encloses it, if there is one.
std::string_view unquoted(std::string_view text);

}  // namespace dtest
