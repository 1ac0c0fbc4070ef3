#include "cli/command.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include "backend/registry.hpp"
#include "util/parse.hpp"

namespace dtest {

const Command& take_command(Arguments& arguments, Commands all) {
  std::vector<std::string_view> names;
  for (const Command& command : all) {
    if (!command.synopsis.empty()) {
      names.emplace_back(command.name);
    } else if (!arguments.empty() && arguments.front() == command.name) {
      arguments.erase(arguments.begin());
      return command;
    }
  }
  for (auto word = arguments.begin(); word < arguments.end(); ++word) {
    if (std::ranges::count(names, *word) > 0 || (word == arguments.begin() && !word->starts_with('-'))) {
      const Command& command =
          *std::ranges::find(all, names[parse_choice("command", *word, names)], &Command::name);
      arguments.erase(word);
      return command;
    }
    const std::string name = word->substr(0, word->find('='));
    const OptionSpec* option =
        name.starts_with("--") ? find_option(common_sections(), name.substr(2)) : nullptr;
    if (option == nullptr) break;
    if (option->argument != nullptr && name == *word && word + 1 != arguments.end()) ++word;
  }
  return all.front();
}

bool answer_help(const CommandLine& line, const Command& command, const Options& options, bool speaks) {
  if (speaks && options.help) {
    const Command& shown = command.usage.empty() ? line.all.front() : command;
    const std::string text = shown.usage + "\n" + options_help(sections_of(shown.syntax)) + shown.epilogue;
    print_lines(boost::replace_all_copy(text, "{0}", printable_line(file_name(line.program))));
  } else if (speaks && options.version) {
    std::string names;
    for (const BackendEntry& entry : backends()) names += (names.empty() ? "" : ", ") + entry.name;
    print_lines(fmt::format("dtest {} (backends: {})", DTEST_VERSION, names));
  }
  return options.help || options.version;
}

}  // namespace dtest
