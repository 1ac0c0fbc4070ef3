// A log may hold the interleaved output of several hosts, which pdsh, clush and `srun --label` mark with
// "name: ". The lines of each go to a parser of their own.
#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "nccl_tests/limits.hpp"
#include "nccl_tests/log_parser.hpp"
#include "nccl_tests/log_text.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// Calls `visit(number, line)` for each line that is not empty, without its colours and mpirun's tags.
template <class Visit>
void each_line(std::string_view text, Visit visit) {
  // A folder of logs may also hold a core dump or an archive, whose long lines are no reason to refuse it.
  const bool has_table = text.find("busbw") != std::string_view::npos;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.size() <= side_limits::line.most) {
      if (!line.empty()) visit(number, undecorated(line));
    } else if (has_table) {
      prefixed(fmt::format("line {}: ", number), [&] { side_limits::line.check(line.size()); });
    }
  }
}

/// "node1" of "node1: text". Empty if the line has no such label.
std::string_view label_of(std::string_view line) {
  line = trimmed(line);
  const auto is_of_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(line, is_of_name) - line.begin());
  return line.substr(size) == ":" || line.substr(size).starts_with(": ") ? line.substr(0, size) : "";
}

}  // namespace

Log parse_log(std::string_view text) {
  Log log;
  std::map<std::string, LogParser, std::less<>> labelled;
  // What the names of hosts with a table have in common: "node" for node1 and node2, "" for srun's numbers.
  std::set<std::string> stems;
  each_line(text, [&](std::size_t, const std::string& line) {
    const std::string label{label_of(line)};
    if (label.empty() || !text_after(line, "algbw") || !text_after(line, "busbw")) return;
    labelled.try_emplace(label, log, label);
    stems.insert(without_digits(label));
    side_limits::launches.check(labelled.size());
  });
  // Under srun, the other tasks of one job have labels and no table.
  if (stems.erase("") > 0 && labelled.size() == 1) labelled.clear();

  LogParser others{log, ""};
  std::set<std::string, std::less<>> silent;
  each_line(text, [&](std::size_t number, const std::string& line) {
    const std::string_view label = label_of(line);
    if (const auto own = labelled.find(label); own != labelled.end()) return own->second.read(number, line);
    others.read(number, line);
    if (stems.contains(without_digits(label)) && silent.emplace(label).second)
      log.add_problem(fmt::format("line {}: {} printed no table", number, label));
  });
  for (auto& [label, parser] : labelled) parser.finish();
  others.finish();
  return log;
}

}  // namespace dtest
