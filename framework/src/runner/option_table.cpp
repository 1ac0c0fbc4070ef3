#include "runner/option_table.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/format.h>

#include "backend/backend.hpp"
#include "core/comm_options.hpp"
#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "runner/command.hpp"
#include "runner/shard.hpp"

namespace dtest {
namespace {

template <auto Member>
void set_switch(Options& options, const std::string&, const std::string& value) {
  options.*Member = parse_switch(value);
}

template <auto Member>
void set_text(Options& options, const std::string&, const std::string& value) {
  options.*Member = value;
}

void set_transport(Options& options, const std::string&, const std::string& value) {
  options.expect_transport = printable_line(trimmed(value));
  if (options.expect_transport.empty()) throw UsageError("it needs a name, such as IB");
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

void add_items(std::vector<std::string>& list, const std::string& value) {
  const auto items = split_list(value);
  if (items.empty()) throw UsageError("the list is empty");
  list.insert(list.end(), items.begin(), items.end());
}

void add_to_axis(Options& options, const std::string& name, const std::string& value) {
  for (const std::string& item : name == "count" ? split_list(value) : std::vector<std::string>{}) {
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
  const auto items = split_list(value);
  const bool is_list = !items.empty() && std::ranges::all_of(items, [](const std::string& item) {
    return item.find('=') != std::string::npos;
  });
  for (const std::string& item : is_list ? items : std::vector<std::string>{value})
    set_comm_option(options.comm_options, item);
  check_comm_options(options.comm_options);
}

void set_duration(Options& options, const std::string&, const std::string& value) {
  options.duration = parse_seconds(value);
  if (options.duration <= 0 || options.duration > 1e8)
    throw UsageError(fmt::format("{} is not above 0 and below 3 years", value));
}

constexpr auto color_names = std::to_array<std::string_view>({"auto", "always", "never"});

}  // namespace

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
        {"algo", "LIST", "Run each case with these algorithms: ring,tree; or all", add_to_axis, true},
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
        {"expect-transport", "NAME", "Fail unless the traffic between hosts used it: IB, GDRDMA, Socket",
         set_transport},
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
        {"nccl-from", "DIR", nullptr, set_text<&Options::nccl_from>},
        {"varied", "LIST", nullptr, [](Options& o, Name, Name v) { add_items(o.varied, v); }},
        {"scratch-results", nullptr, nullptr, set_switch<&Options::scratch_results>}}}};
  return all;
}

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

}  // namespace dtest
