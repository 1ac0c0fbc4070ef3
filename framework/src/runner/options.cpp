#include "runner/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include <fmt/format.h>
#include <boost/program_options.hpp>

#include "backend/backend.hpp"
#include "core/comm_options.hpp"
#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/files.hpp"
#include "runner/command.hpp"
#include "runner/config_file.hpp"
#include "runner/shard.hpp"

namespace dtest {
namespace {

namespace po = boost::program_options;
using Texts = std::vector<std::string>;

struct Option {
  const char* name;
  const char* argument;  ///< Null for a switch.
  const char* help;      ///< Null for one that `dtest launch` passes.
  void (*apply)(Options&, const std::string& name, const std::string& value);
  bool repeatable = false;
  char letter = 0;
};

template <auto Member>
void set_switch(Options& options, const std::string&, const std::string& value) {
  options.*Member = parse_switch(value);
}

template <auto Member>
void set_text(Options& options, const std::string&, const std::string& value) {
  options.*Member = value;
}

template <auto Member>
void set_positive(Options& options, const std::string&, const std::string& value) {
  const std::uint64_t number = parse_number(value);
  if (number < 1 || number > 1'000'000'000)
    throw UsageError(fmt::format("{} is not between 1 and 1000000000", value));
  options.*Member = number;
}

template <auto Member, const auto& Names>
void set_choice(Options& options, const std::string& name, const std::string& value) {
  options.*Member =
      static_cast<std::remove_reference_t<decltype(options.*Member)>>(parse_choice(name, value, Names));
}

void add_items(Texts& list, const std::string& value) {
  const Texts items = split_list(value);
  if (items.empty()) throw UsageError("the list is empty");
  list.insert(list.end(), items.begin(), items.end());
}

void add_to_axis(Options& options, const std::string& name, const std::string& value) {
  for (const std::string& item : name == "count" ? split_list(value) : Texts{}) {
    if (item.size() == 3 && item[0] == '0' && std::isdigit(static_cast<unsigned char>(item[1])) != 0) {
      throw UsageError(fmt::format("'{}': a comma separates counts, so write a number without any", value));
    }
  }
  add_items(options.selection.axes[name], value);
}

void set_backend(Options& options, const std::string& name, const std::string& value) {
  // dtest's own are always names, so that a build without one can say so.
  std::vector<std::string_view> names{"auto", "nccl", "mpi", "gloo"};
  for (const BackendEntry& entry : backends()) {
    if (std::ranges::count(names, entry.name) == 0) names.emplace_back(entry.name);
  }
  options.backend = names.at(parse_choice(name, value, names));
  if (options.backend != "auto" && options.backend != "nccl" && find_backend(options.backend) == nullptr)
    throw UsageError("this dtest was built without Gloo; install libgloo-dev and build it again");
}

void add_comm_options(Options& options, const std::string&, const std::string& value) {
  // A name may hold a comma.
  const Texts items = split_list(value);
  const bool is_list = !items.empty() && std::ranges::all_of(items, [](const std::string& item) {
    return item.find('=') != std::string::npos;
  });
  for (const std::string& item : is_list ? items : Texts{value}) set_comm_option(options.comm_options, item);
  check_comm_options(options.comm_options);
}

void set_duration(Options& options, const std::string&, const std::string& value) {
  options.duration = parse_seconds(value);
  if (options.duration <= 0 || options.duration > 1e8)
    throw UsageError(fmt::format("{} is not above 0 and below 3 years", value));
}
constexpr auto color_names = std::to_array<std::string_view>({"auto", "always", "never"});

struct Section {
  const char* title;
  std::vector<Option> options;
};

using Sections = std::vector<Section>;

const Sections& common_sections() {
  using Name = const std::string&;
  static const std::vector<Section> all{
      {"Choosing cases",
       {{"suite", "A,B", "Only these suites",
         [](Options& o, Name, Name v) { add_items(o.selection.suites, v); }, true},
        {"case", "GLOB", "Only cases whose id matches; a whole id builds that case at any level",
         [](Options& o, Name, Name v) { o.selection.cases.push_back(v); }, true},
        {"exclude", "GLOB", "Leave out the cases whose id, test or suite matches",
         [](Options& o, Name, Name v) { o.selection.excluded.push_back(v); }, true},
        {"list", nullptr, "Print the ids and run nothing", set_switch<&Options::list>},
        {"level", "LEVEL", "smoke, standard (default) or full", set_choice<&Options::level, level_names>},
        {"dtype", "LIST", "Replace the types: float16,int8", add_to_axis, true},
        {"op", "LIST", "Replace the ops: sum,max", add_to_axis, true},
        {"count", "LIST", "Replace the element counts: 4097,1M", add_to_axis, true},
        {"ranks", "LIST", "Replace the group sizes: 2,3", add_to_axis, true},
        {"layout", "LIST", "Replace the buffer layouts: inplace,send+1:recv+3", add_to_axis, true},
        {"mode", "LIST", "Replace the modes: blocking,nonblocking", add_to_axis, true},
        {"root", "LIST", "Replace the roots: 0,3", add_to_axis, true},
        {"algo", "LIST", "Run each case with these algorithms: ring,tree", add_to_axis, true},
        {"proto", "LIST", "Run each case with these protocols: ll,ll128,simple", add_to_axis, true}}},
      {"Running",
       {{"backend", "NAME", "auto (default), nccl, mpi or gloo", set_backend},
        {"comm-option", "KEY=VALUE", "An option of every communicator: traffic_class=3", add_comm_options,
         true},
        {"surplus-ranks", "WHAT", "With more ranks than GPUs: refuse (default), idle or share",
         set_choice<&Options::surplus, surplus_names>},
        {"seed", "N", "Seed of all data (default 1)",
         [](Options& o, Name, Name v) { o.seed = parse_number(v); }},
        {"repeat", "N", "Run each case N times, with new data", set_positive<&Options::repeat>},
        {"duration", "TIME", "Repeat the cases for this long in all: 90s, 10m", set_duration},
        {"iteration", "N", "Start with the data of repeat N", set_positive<&Options::iteration>},
        {"timeout", "SECONDS", "Deadline for each case, start-up and shutdown (default 180); 0 for none",
         [](Options& o, Name, Name v) { o.timeout = parse_seconds(v); }},
        {"no-capture", nullptr, "Leave stdout and stderr alone; failures then show no output",
         set_switch<&Options::no_capture>},
        {"control-address", "WHERE", "Interface or address of rank 0 for the watchdogs, or off",
         set_text<&Options::control_address>}}},
      {"Verdict and reports",
       {{"strict", nullptr, "A known library defect fails the run", set_switch<&Options::strict>},
        {"expected-failures", "FILE", "Globs of cases, one a line, whose failures count as known",
         set_text<&Options::expected_failures>},
        {"expect-ranks", "N", "Refuse to run unless exactly N ranks take part",
         set_positive<&Options::expect_ranks>},
        {"expect-hosts", "N", "Refuse to run unless exactly N hosts take part",
         set_positive<&Options::expect_hosts>},
        {"results", "DIR", "Write journal.jsonl, results.json, junit.xml and report.html",
         set_text<&Options::results>},
        {"resume", nullptr, "Go on with the run in the results folder", set_switch<&Options::resume>},
        {"color", "WHEN", "auto (default), always or never", set_choice<&Options::color, color_names>}}},
      {"Seeing what ran",
       {{"trace", "FILE", "Write every rank's calls and kernels as one trace, for Perfetto or Chrome",
         set_text<&Options::trace>},
        {"nccl-profiler", nullptr, "Ask NCCL for its algorithms and protocols, and for direct calls",
         set_switch<&Options::nccl_profiler>}}},
      {"Continuous integration",
       {{"shard", "I/N", "Run share I of N, counted from 1",
         [](Options& o, Name, Name v) { o.selection.shard = parse_shard(v); }},
        {"rerun-failed", "DIR", "Only the cases that failed or did not run in these results",
         set_text<&Options::rerun_failed>},
        {"fail-fast", nullptr, "Stop after the first failed case", set_switch<&Options::fail_fast>},
        {"fail-on-skip", nullptr, "A skipped case fails, unless the backend never supports it",
         set_switch<&Options::fail_on_skip>},
        {"github", "on|off", "Annotations and a step summary (default: on in GitHub Actions)",
         set_switch<&Options::github>}}},
      {"Other",
       {{"config", "FILE", "Read options from lines of name = value", [](Options&, Name, Name) {}},
        {"help", nullptr, "Print this text", set_switch<&Options::help>, false, 'h'},
        {"version", nullptr, "Print the version", set_switch<&Options::version>},
        {"launched-as", "COMMAND", nullptr, set_text<&Options::launched_as>},
        {"scratch-results", nullptr, nullptr, set_switch<&Options::scratch_results>}}}};
  return all;
}

/// A command's own options have no `apply`.
Sections sections_of(const Command* command) {
  Sections sections = common_sections();
  if (command == nullptr) return sections;
  Section own{"Options of this command"};
  for (const CommandOption& each : command->options) {
    if (!each.is_common)
      own.options.push_back({each.name, each.argument, each.help, nullptr, true, each.letter});
  }
  for (Section& section : sections) {
    std::erase_if(section.options, [&](const Option& option) {
      const std::string_view name = option.name;
      return std::ranges::count(own.options, name, &Option::name) +
                 std::ranges::count(command->refused, name) >
             0;
    });
    for (Option& option : section.options) {
      const auto same =
          std::ranges::find(command->options, std::string_view{option.name}, &CommandOption::name);
      if (same != command->options.end()) option.letter = same->letter;
    }
  }
  sections.insert(sections.begin(), std::move(own));
  return sections;
}

const Option* find_option(const Sections& sections, std::string_view name) {
  for (const Section& section : sections) {
    const auto found = std::ranges::find(section.options, name, &Option::name);
    if (found != section.options.end()) return &*found;
  }
  return nullptr;
}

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
  const std::string bytes = read_file(path);
  Givens source;
  try {
    for (const Setting& setting : parse_config(bytes)) {
      const Option* option = find_option(sections, setting.name);
      try {
        if (option == nullptr) refuse_unknown(sections, setting.name);
        if (setting.name == "config") throw UsageError("a config file cannot name another");
        if (!setting.has_value && option->argument != nullptr)
          throw UsageError(setting.name + " needs a value");
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("line {}: {}", setting.line, error.what()));
      }
      source[setting.name].push_back({fmt::format("{}, line {}: {}", path, setting.line, setting.name),
                                      setting.has_value ? setting.value : "true"});
    }
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, {}", path, error.what()));
  }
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
      try {
        if (!option.repeatable && value != givens.front().value) {
          throw UsageError(fmt::format("given twice, as '{}' and as '{}'", givens.front().value, value));
        }
        if (trimmed(value).empty()) throw UsageError("the value is empty");
        option.apply == nullptr ? options.own[name].push_back({origin, value})
                                : option.apply(options, name, value);
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", origin, error.what()));
      }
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
