// Gathers the options from the command line, the environment and the config file.
#include "runner/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include <fmt/format.h>
#include <boost/program_options.hpp>

#include "core/errors.hpp"
#include "core/prefixed.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/files.hpp"
#include "runner/config_file.hpp"
#include "runner/option_table.hpp"

namespace dtest {
namespace {

namespace po = boost::program_options;
using Texts = std::vector<std::string>;

std::string_view nearest_option(const Sections& sections, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Section& section : sections) {
    for (const Option& option : section.options) {
      if (option.help != nullptr) names.emplace_back(option.name);
    }
  }
  const auto longer =
      std::ranges::find_if(names, [&](auto known) { return name.size() > 2 && known.starts_with(name); });
  return longer == names.end() ? nearest(name, names) : *longer;
}

[[noreturn]] void refuse_unknown(const Sections& sections, std::string_view typed) {
  const std::string_view name = typed.substr(std::min(typed.find_first_not_of('-'), typed.size()));
  if (name.starts_with("env-matrix"))
    throw UsageError("--env-matrix starts several jobs; use dtest launch -np N --env-matrix");
  if (find_option(common_sections(), name.substr(0, name.find('='))) != nullptr && typed.starts_with("--"))
    throw UsageError(fmt::format("{} is for test runs, and not for this command", typed));
  const std::string_view guess = nearest_option(sections, name.substr(0, name.find('=')));
  const std::string advice = name == "np" || name == "n"
                                 ? "the number of ranks goes to mpirun or to `dtest launch`"
                             : guess.empty() ? "--help lists the options"
                                             : fmt::format("did you mean --{}?", guess);
  throw UsageError(fmt::format("unknown option '{}'; {}", typed, advice));
}

po::options_description describe_options(const Sections& sections, bool with_hidden) {
  constexpr unsigned width = 100;
  po::options_description all{width};
  for (const Section& section : sections) {
    po::options_description group{section.title, width};
    for (const Option& option : section.options) {
      if (option.help == nullptr && !with_hidden) continue;
      auto* value = po::value<Texts>();
      if (option.argument != nullptr) value->value_name(option.argument);
      if (option.argument == nullptr)
        with_hidden ? value->implicit_value({"true"}, "") : value->zero_tokens();
      const std::string names =
          option.letter == 0 ? option.name : fmt::format("{},{}", option.name, option.letter);
      group.add_options()(names.c_str(), value, option.help == nullptr ? "" : option.help);
    }
    if (!group.options().empty()) all.add(group);
  }
  return all;
}

Givens from_command_line(const Sections& sections, const Texts& arguments) {
  const po::options_description options = describe_options(sections, true);
  const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  Givens source;
  try {
    for (const po::option& found : po::command_line_parser(arguments)
                                       .options(options)
                                       .style(style)
                                       .allow_unregistered()
                                       .run()
                                       .options) {
      if (found.unregistered) refuse_unknown(sections, found.original_tokens.front());
      if (found.position_key >= 0) {
        throw UsageError(
            fmt::format("unexpected argument '{}'; a list takes commas and no spaces, and a name with "
                        "spaces takes quotes",
                        found.value.front()));
      }
      if (found.original_tokens.size() > 1 && found.value.front().starts_with("--")) {
        throw UsageError(
            fmt::format("--{} needs a value, and is followed by {}", found.string_key, found.value.front()));
      }
      const std::string& typed = found.original_tokens.front();
      source[found.string_key].push_back(
          {typed.starts_with("--") ? "--" + found.string_key : typed.substr(0, 2),
           found.value.empty() ? "true" : found.value.front()});
    }
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
  return source;
}

Givens from_environment(const Sections& sections, const Texts& variables) {
  constexpr std::string_view prefix = "DTEST_";
  Givens source;
  for (const std::string& entry : variables) {
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with(prefix) || equals == std::string::npos || equals + 1 == entry.size()) continue;
    const std::string variable = entry.substr(0, equals);
    std::string name = lower_case(variable.substr(prefix.size()));
    std::ranges::replace(name, '_', '-');
    // DTEST_VERSION=1.2 in a CI file must not turn a run into a pass that ran nothing.
    if (name == "version" || name == "help" || name == "list") continue;
    if (find_option(sections, name) == nullptr && find_option(common_sections(), name) != nullptr) continue;
    if (find_option(sections, name) != nullptr) {
      source[name].push_back({variable, entry.substr(equals + 1)});
    } else if (const auto guess = nearest_option(sections, name);
               !guess.empty() && edit_distance(name, guess) <= 1) {
      // Other variables with this prefix belong to scripts and build systems.
      throw UsageError(fmt::format("{} names no option; did you mean the one for --{}?", variable, guess));
    }
  }
  return source;
}

Givens from_file(const Sections& sections, const std::string& path) {
  const std::string bytes = read_file(path, most_bytes_of_settings);
  Givens source;
  prefixed(path + ", ", [&] {
    for (const Setting& setting : parse_config(bytes)) {
      const Option* option = find_option(sections, setting.name);
      prefixed(fmt::format("line {}: ", setting.line), [&] {
        if (option == nullptr) refuse_unknown(sections, setting.name);
        if (setting.name == "config") throw UsageError("a config file cannot name another");
        if (!setting.has_value && option->argument != nullptr)
          throw UsageError(setting.name + " needs a value");
      });
      source[setting.name].push_back({fmt::format("{}, line {}: {}", path, setting.line, setting.name),
                                      setting.has_value ? setting.value : "true"});
    }
  });
  return source;
}

}  // namespace

Options parse_options(const Texts& arguments, const Texts& variables, const Command* command) {
  const Sections sections = sections_of(command);
  const auto takes_value = [&](const std::string& name) {
    const Option* option = find_option(sections, name);
    return option != nullptr && option->argument != nullptr;
  };
  Texts own = arguments;
  const DoctestFlags doctest = command == nullptr ? take_doctest_flags(own, takes_value) : DoctestFlags{};
  Givens source = from_command_line(sections, own);
  source.merge(from_environment(sections, variables));
  if (source.contains("config")) source.merge(from_file(sections, source["config"].front().value));

  Options options{
      .list = doctest.query != DoctestFlags::Query::none, .doctest = doctest, .given = doctest.given};
  for (const auto& [name, givens] : source) {
    const Option& option = *find_option(sections, name);
    for (const auto& [origin, value] : givens) {
      prefixed(origin + ": ", [&] {
        if (!option.repeatable && value != givens.front().value) {
          throw UsageError(fmt::format("given twice, as '{}' and as '{}'", givens.front().value, value));
        }
        if (trimmed(value).empty()) throw UsageError("the value is empty");
        option.apply == nullptr ? options.own[name].push_back({origin, value})
                                : option.apply(options, name, value);
      });
      if (name != "config") options.given[name] += (options.given[name].empty() ? "" : ",") + value;
    }
  }
  for (const auto& [axis, variable] : {std::pair{"algo", "NCCL_ALGO="}, {"proto", "NCCL_PROTO="}}) {
    const auto set =
        std::ranges::find_if(variables, [prefix = std::string_view{variable}](const std::string& entry) {
          return entry.starts_with(prefix) && entry != prefix;
        });
    if (set != variables.end() && options.selection.axes.contains(axis))
      throw UsageError(fmt::format("--{} would overrule {}; leave out one of them", axis, *set));
  }
  return options;
}

Texts environment_entries() {
  Texts entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::string options_help(const Command* command) {
  std::ostringstream text;
  text << describe_options(sections_of(command), false);
  return std::move(text).str();
}

}  // namespace dtest
