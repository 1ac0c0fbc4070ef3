// The options of a test run, of which the other commands take some groups.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/registry.hpp"
#include "cli/options.hpp"
#include "core/comm_options.hpp"
#include "core/spelling.hpp"
#include "plan/shard.hpp"
#include "platform/vendor.hpp"
#include "util/errors.hpp"

namespace dtest {
namespace {

using Text = const std::string&;

/// `show` gives the text that `parse` reads.
template <class T, class Parse, class Show>
OptionValue kept_in(T Options::* member, Parse parse, Show show) {
  return {[=](Options& options, Text value) { options.*member = parse(value); },
          [=](const Options& options) {
            return options.*member == Options{}.*member ? Arguments{} : Arguments{show(options.*member)};
          }};
}

template <class T, class Parsed>
OptionValue kept_in(T Options::* member, Parsed (*parse)(std::string_view)) {
  return kept_in(member, parse, [](const T& value) {
    if constexpr (requires { *value; }) {
      return fmt::to_string(*value);
    } else {
      return fmt::to_string(value);
    }
  });
}

OptionValue kept_in(bool Options::* member) { return kept_in(member, parse_switch); }

OptionValue kept_in(std::string Options::* member) {
  return kept_in(member, +[](std::string_view text) { return std::string{text}; });
}

template <class Enum>
OptionValue one_of(Enum Options::* member, const char* noun, std::span<const std::string_view> names) {
  return kept_in(
      member, [=](Text value) { return static_cast<Enum>(parse_choice(noun, value, names)); },
      [=](Enum value) { return std::string{names[static_cast<std::size_t>(value)]}; });
}

void add_items(Arguments& list, Text value) {
  const Arguments items = split_list(value);
  if (items.empty()) throw UsageError("the list is empty");
  list.insert(list.end(), items.begin(), items.end());
}

/// A glob may hold commas, so only a list of names is split at them.
OptionValue selected(Arguments Selection::* member, bool has_names) {
  return {[=](Options& options, Text value) {
            has_names ? add_items(options.selection.*member, value)
                      : (options.selection.*member).push_back(value);
          },
          [=](const Options& options) { return options.selection.*member; }, true};
}

OptionValue own_axis_values() {
  const auto apply = [](Options& options, Text value) {
    const std::size_t equals = value.find('=');
    const std::string axis{trimmed(std::string_view{value}.substr(0, equals))};
    if (equals == std::string::npos || axis.empty())
      throw UsageError(fmt::format("'{}' is not NAME=LIST, such as chunk=1,4", value));
    add_items(options.selection.axes[axis], value.substr(equals + 1));
  };
  const auto spell = [](const Options& options) {
    Arguments all;
    for (const auto& [axis, values] : options.selection.axes) {
      if (axis_named(axis).help == nullptr) all.push_back(fmt::format("{}={}", axis, fmt::join(values, ",")));
    }
    return all;
  };
  return {apply, spell, true};
}

OptionValue axis_values(const std::string& axis) {
  const auto apply = [axis](Options& options, Text value) {
    for (Text item : axis == "count" ? split_list(value) : Arguments{}) {
      if (item.size() == 3 && item[0] == '0' && std::isdigit(static_cast<unsigned char>(item[1])) != 0)
        throw UsageError(fmt::format("'{}': a comma separates counts, so write a number without any", value));
    }
    add_items(options.selection.axes[axis], value);
  };
  const auto spell = [axis](const Options& options) {
    const auto found = options.selection.axes.find(axis);
    return found == options.selection.axes.end()
               ? Arguments{}
               : Arguments{fmt::format("{}", fmt::join(found->second, ","))};
  };
  return {apply, spell, true};
}

std::uint64_t parse_positive(std::string_view text) { return parse_between(text, 1, 1'000'000'000); }

std::string parse_transport(std::string_view text) { return printable_line(trimmed(text)); }

std::string parse_backend(std::string_view value) {
  // dtest's own are always names, so that a build without one can say so.
  std::vector<std::string_view> names{"auto", "nccl", "mpi", "gloo", "ucc", "hccl"};
  for (const BackendEntry& entry : backends()) {
    if (std::ranges::count(names, entry.name) == 0) names.emplace_back(entry.name);
  }
  if (normalized(value) == "rccl" && !is_rccl() && find_backend("rccl") == nullptr)
    throw UsageError("this dtest was built without RCCL; build it again with -DDTEST_HIP=ON");
  // RCCL has NCCL's interface, and takes its place in a build for HIP.
  std::string backend{
      names.at(parse_choice("backend", normalized(value) == "rccl" && is_rccl() ? "nccl" : value, names))};
  if (backend != "auto" && backend != "nccl" && find_backend(backend) == nullptr)
    throw UsageError(
        backend == "gloo"  ? "this dtest was built without Gloo; install libgloo-dev and build it again"
        : backend == "ucc" ? "this dtest was built without UCC; build it again with UCC_ROOT set"
                           : "this dtest was built without HCCL; build it again with -DDTEST_ASCEND=ON");
  return backend;
}

void add_comm_options(Options& options, const std::string& value) {
  // A name may hold a comma.
  const auto items = split_list(value);
  const bool is_list = !items.empty() && std::ranges::all_of(items, [](const std::string& item) {
    return item.find('=') != std::string::npos;
  });
  for (const std::string& item : is_list ? items : std::vector<std::string>{value})
    set_comm_option(options.comm_options, item);
  check_comm_options(options.comm_options);
}

Arguments spell_comm_options(const Options& options) {
  Arguments values;
  for (const auto& [key, value] : list_comm_options(options.comm_options))
    values.push_back(fmt::format("{}={}", key, value));
  return values;
}

Arguments spell_shard(const Options& options) {
  const auto [number, count] = options.selection.shard;
  return count == 1 ? Arguments{} : Arguments{fmt::format("{}/{}", number, count)};
}

/// Rerun lines have their options in this order, and --rerun-failed reads them from --backend on.
Sections make_sections() {
  static constexpr auto color_names = std::to_array<std::string_view>({"auto", "always", "never"});
  using enum OptionGroup;
  Sections all{
      {"Choosing cases",
       {{"level", "LEVEL", "smoke, standard (default) or full", tests, Effect::selection,
         one_of(&Options::level, "level", level_names)},
        {"suite", "A,B", "Only these suites", selection, Effect::selection,
         selected(&Selection::suites, true)},
        {"case", "GLOB", "Only cases whose id matches; a whole id builds that case at any level", selection,
         Effect::selection, selected(&Selection::cases, false)},
        {"exclude", "GLOB", "Leave out the cases whose id, test or suite matches", selection,
         Effect::selection, selected(&Selection::excluded, false)},
        {"list", nullptr, "Print the ids and run nothing", selection, Effect::none,
         kept_in(&Options::list)}}},
      {"Running",
       {{"backend", "NAME", "auto (default), nccl, rccl, hccl, mpi, gloo or ucc", setup, Effect::placement,
         kept_in(&Options::backend, parse_backend)},
        {"surplus-ranks", "WHAT", "With more ranks than GPUs: refuse (default), idle or share", setup,
         Effect::placement, one_of(&Options::surplus, "surplus-ranks", surplus_names)},
        {"seed", "N", "Seed of all data (default 1)", job, Effect::verdict,
         kept_in(&Options::seed, parse_number)},
        {"timeout", "SECONDS", "Deadline for each case, start-up and shutdown (default 180); 0 for none",
         setup, Effect::deadline, kept_in(&Options::timeout, parse_seconds)},
        {"comm-option",
         "KEY=VALUE",
         "An option of every communicator: traffic_class=3",
         job,
         Effect::verdict,
         {add_comm_options, spell_comm_options, true}},
        {"iteration", "N", "Start with the data of repeat N", tests, Effect::repeats,
         kept_in(&Options::iteration, parse_positive)},
        {"repeat", "N", "Run each case N times, with new data", tests, Effect::repeats,
         kept_in(&Options::repeat, parse_positive)},
        {"duration", "TIME", "Repeat the cases for this long in all: 90s, 10m", tests, Effect::repeats,
         kept_in(&Options::duration, parse_duration)},
        {"experiment-time", "SECONDS",
         "For repeating wrong results on other ranks, in all (default 180); 0 for none", tests, Effect::none,
         kept_in(&Options::experiment_time, parse_seconds)},
        {"no-capture", nullptr, "Leave stdout and stderr alone; failures then show no output", job,
         Effect::none, kept_in(&Options::no_capture)},
        {"control-address", "WHERE", "Interface or address of rank 0 for the watchdogs, or off", setup,
         Effect::none, kept_in(&Options::control_address)}}},
      {"Verdict and reports",
       {{"strict", nullptr, "A known library defect fails the run", setup, Effect::verdict,
         kept_in(&Options::strict)},
        {"fail-on-skip", nullptr, "A skipped case fails, unless the backend never supports it", selection,
         Effect::verdict, kept_in(&Options::fail_on_skip)},
        OptionSpec{"expected-failures", "FILE", "Globs of cases, one a line, whose failures count as known",
                   tests, Effect::none, kept_in(&Options::expected_failures)}
            .as_input(),
        {"expect-ranks", "N", "Refuse to run unless exactly N ranks take part", setup, Effect::none,
         kept_in(&Options::expect_ranks, parse_positive)},
        {"expect-hosts", "N", "Refuse to run unless exactly N hosts take part", setup, Effect::none,
         kept_in(&Options::expect_hosts, parse_positive)},
        {"expect-transport", "NAME", "Fail unless the traffic between hosts used it: IB, GDRDMA, Socket",
         setup, Effect::whole_run, kept_in(&Options::expect_transport, parse_transport)},
        {"results", "DIR", "Write journal.jsonl, results.json, junit.xml and report.html", reports,
         Effect::none, kept_in(&Options::results)},
        {"resume", nullptr, "Go on with the run in the results folder", job, Effect::none,
         kept_in(&Options::resume)},
        {"color", "WHEN", "auto (default), always or never", console, Effect::none,
         one_of(&Options::color, "color", color_names)}}},
      {"Seeing what ran",
       {{"trace", "FILE", "Write every rank's calls and kernels as one trace, for Perfetto or Chrome", job,
         Effect::none, kept_in(&Options::trace)},
        {"nccl-profiler", nullptr, "Ask NCCL for its algorithms and protocols, and for direct calls", job,
         Effect::verdict, kept_in(&Options::nccl_profiler)}}},
      {"Continuous integration",
       {{"shard",
         "I/N",
         "Run share I of N, counted from 1",
         selection,
         Effect::selection,
         {[](Options& options, Text value) { options.selection.shard = parse_shard(value); }, spell_shard}},
        {"rerun-failed", "DIR", "Only the cases that failed or did not run in these results", tests,
         Effect::none, kept_in(&Options::rerun_failed)},
        {"fail-fast", nullptr, "Stop after the first failed case", selection, Effect::none,
         kept_in(&Options::fail_fast)},
        {"github", "on|off", "Annotations and a step summary (default: on in GitHub Actions)", reports,
         Effect::none, kept_in(&Options::github, parse_switch)}}},
      {"Other",
       {OptionSpec{"config",
                   "FILE",
                   "Read options from lines of name = value",
                   setup,
                   Effect::none,
                   {[](Options&, Text) {}}}
            .as_input(),
        {"help", nullptr, "Print this text", console, Effect::none, kept_in(&Options::help)},
        {"version", nullptr, "Print the version", setup, Effect::none, kept_in(&Options::version)},
        // `launch` passes these to the ranks.
        {"launched-as", "COMMAND", nullptr, setup, Effect::none, kept_in(&Options::launched_as)},
        {"nccl-from", "DIR", nullptr, setup, Effect::none, kept_in(&Options::nccl_from)},
        {"varied", "LIST", nullptr, job, Effect::none, {[](Options& options, Text value) {
           add_items(options.varied, value);
         }}},
        {"record-trials", nullptr, nullptr, tests, Effect::none, kept_in(&Options::record_trials)},
        {"record-last-trials", nullptr, nullptr, tests, Effect::none, kept_in(&Options::record_last_trials)},
        {"watch-gpus", nullptr, nullptr, job, Effect::none, kept_in(&Options::watch_gpus)},
        {"scratch-results", nullptr, nullptr, job, Effect::none, kept_in(&Options::scratch_results)}}}};
  for (const AxisSpec& axis : built_in_axes()) {
    const std::string name{axis.name};
    if (axis.help != nullptr)
      all.front().options.emplace_back(name, "LIST", axis.help, selection, Effect::selection,
                                       axis_values(name));
  }
  all.front().options.emplace_back("axis", "NAME=LIST", "Replace the values of a test's own axis: chunk=1,4",
                                   tests, Effect::selection, own_axis_values());
  // For the entries of dtest_discover_tests.
  all.front().options.emplace_back("test", "PATH", nullptr, tests, Effect::selection,
                                   selected(&Selection::tests, false));
  return all;
}

}  // namespace

// These two statics are never destroyed, as the reports are written after the static destructors.
const Sections& common_sections() {
  static const auto& all = *new Sections{make_sections()};
  return all;
}

const Syntax& test_run_syntax() {
  using enum OptionGroup;
  static const auto& syntax = *new Syntax{{console, reports, setup, job, selection, tests}};
  return syntax;
}

Sections sections_of(const Syntax& syntax) {
  Sections sections = common_sections();
  for (Section& section : sections) {
    std::erase_if(section.options, [&](const OptionSpec& option) {
      return std::ranges::count(syntax.groups, option.group) == 0 ||
             std::ranges::count(syntax.own, option.name, &OptionSpec::name) > 0;
    });
    for (OptionSpec& option : section.options) {
      if (option.name == "help") option.letter = 'h';
      if (syntax.letters.contains(option.name)) option.letter = syntax.letters.at(option.name);
    }
  }
  sections.insert(sections.begin(), {"Options of this command", syntax.own});
  return sections;
}

const OptionSpec* find_option(const Sections& sections, std::string_view name) {
  for (const Section& section : sections) {
    const auto found = std::ranges::find(section.options, name, &OptionSpec::name);
    if (found != section.options.end()) return &*found;
  }
  return nullptr;
}

}  // namespace dtest
