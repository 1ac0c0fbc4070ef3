// Prints docs/reference/options.md from the options' specs. test_approved.py keeps the page up to date.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/algorithm/string/replace.hpp>

#include "commands/table.hpp"

namespace {

using namespace dtest;

std::string cell(const std::string& text) { return boost::replace_all_copy(text, "|", "\\|"); }

void print_row(const OptionSpec& option, const std::string& more) {
  if (option.help == nullptr) return;
  fmt::print("|`{}--{}{}`|{}|{}\n", option.letter == 0 ? "" : fmt::format("-{}`, `", option.letter),
             option.name, option.argument == nullptr ? "" : " " + cell(option.argument), cell(option.help),
             more);
}

/// The commands besides a test run that take it.
std::string takers_of(const OptionSpec& option) {
  std::vector<std::string> names;
  for (const Command& command : all_commands().subspan(1)) {
    const Sections sections = sections_of(command.syntax);
    const OptionSpec* same = find_option(sections, option.name);
    if (!command.synopsis.empty() && same != nullptr && same->group != OptionGroup::own)
      names.push_back(command.name);
  }
  return fmt::format("{}|", fmt::join(names, ", "));
}

}  // namespace

int main() {
  fmt::print(
      "# Options\n\n"
      "This page is generated from the options' specs, as `--help` is. [The command line](command-line.md) "
      "says how\n"
      "options are given. A test run takes all of the first tables, and `launch` hands them on.\n");
  for (const Section& section : common_sections()) {
    fmt::print("\n## {}\n\n|Option|Meaning|Also for|\n|---|---|---|\n", section.title);
    for (const OptionSpec& option : section.options) print_row(option, takers_of(option));
  }
  for (const Command& command : all_commands()) {
    if (command.syntax.own.empty()) continue;
    fmt::print("\n## {}\n\n|Option|Meaning|\n|---|---|\n", command.name);
    for (const OptionSpec& option : command.syntax.own) print_row(option, "");
    for (const auto& [name, letter] : command.syntax.letters)
      fmt::print("|`-{}`|Short for `--{}`|\n", letter, name);
  }
}
