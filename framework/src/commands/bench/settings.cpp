#include "commands/bench/settings.hpp"

#include <array>

#include <fmt/format.h>

#include "commands/bench/reader.hpp"
#include "commands/bench/workloads.hpp"
#include "core/comm_options.hpp"

namespace dtest::bench {
namespace {

constexpr auto scaling_names = std::to_array<std::string_view>({"strong", "weak"});
constexpr auto average_names = std::to_array<std::string_view>(
    {"rank 0", "the mean of the ranks", "the fastest rank", "the slowest rank"});

Method read_method(const Reader& own, bool is_perf) {
  const Method usual = is_perf ? Method{1, 20, 1, 1, Average::mean} : Method{};
  constexpr u64 most_calls = 1'000'000'000;
  return {own.number("trials", usual.trials, 1, 100'000), own.number("iters", usual.calls, 1, most_calls),
          own.number("warmup_iters", usual.warm_up, 0, most_calls),
          own.number("check", usual.checks, 0, most_calls),
          static_cast<Average>(own.number("average", static_cast<u64>(usual.average), 0, 3))};
}

void apply_perf_name(const Settings& settings, Options& options) {
  for (const auto& [axis, values] : options.selection.axes) {
    if (values.size() > 1)
      throw UsageError(fmt::format("the table of {} has no column for several of --{}; use dtest bench",
                                   settings.perf->name, axis));
  }
  for (const char* name : {"suite", "workloads", "scaling", "ranks"}) {
    if (options.given.contains(name))
      throw UsageError(
          fmt::format("--{} does not fit the table of {}; use dtest bench", name, settings.perf->name));
  }
  // A health check must not pass on a node that has lost its GPUs.
  if (options.backend == "auto") options.backend = "nccl";
}

}  // namespace

Syntax syntax() {
  using enum OptionGroup;
  Syntax made{
      .groups = {console, reports, setup, job, selection},
      .own =
          {
              {"minbytes", 'b', "SIZE", "The least size (default 8)"},
              {"maxbytes", 'e', "SIZE", "The greatest size (default 32M)"},
              {"stepfactor", 'f', "X", "Multiply the size by X (default 4)"},
              {"stepbytes", 'i', "SIZE", "Or add this to it"},
              {"count", 0, "LIST", "Element counts in place of sizes"},
              {"dtype", 'd', "LIST", "Types, or all (default float32)"},
              {"op", 'o', "LIST", "Ops, or all (default sum)"},
              {"root", 'r', "LIST", "Roots, or all (default 0)"},
              {"ranks", 0, "LIST", "Group sizes (default: all ranks)"},
              {"layout", 0, "LIST", "Buffer layouts: aligned (default), inplace, send+1:recv+3"},
              {"unalign", 'u', "N", "Offset both buffers by N elements"},
              {"scaling", 0, "KIND", "strong or weak: run on 1, 2, 4 ... n ranks, and give the efficiency"},
              OptionSpec{"workloads", 0, "FILE", "Named groups of lines of these options"}.as_input(),
              {"group", 0, "A,B", "Only these groups of that file"},
              {"trials", 0, "N", "Samples for each case (default 20)"},
              {"iters", 'n', "N", "Calls in each trial (default: 50; fewer above 320K, but 10 on a GPU)"},
              {"warmup_iters", 'w', "N", "Calls before the first trial (default 5)"},
              {"check", 'c', "N", "Verified calls before those (default 1); 0 verifies nothing"},
              {"average", 'a', "N",
               "A trial's time: 0 rank 0's, 1 the mean, 2 the least, 3 the greatest (default)"},
              {"agg_iters", 'm', "N", "Make each call a group of N"},
              {"cudagraph", 'G', "N", "Capture a trial's calls, and launch the graph N times"},
              {"blocking", 'z', "N", "After each call: 1 wait and meet, 2 wait, 3 wait and meet untimed"},
              {"local_register", 'R', "0|1", "Register the buffers"},
              {"run_cycles", 'N', "N", "Go through all cases N times"},
              {"ngpus", 'g', "N", "Without a launcher: start N ranks"},
              {"baseline", 0, "DIR", "Compare with these results, or logs of nccl-tests", Effect::none},
              {"alpha", 0, "RATE", "As for dtest compare", Effect::none},
              {"min-effect", 0, "RATE", "As for dtest compare", Effect::none},
              {"threshold", 0, "RATE", "As for dtest compare", Effect::none},

              {"cta_policy", 'x', "N", nullptr},
              {"perf-name", 0, "NAME", nullptr},
              {"rehearse", 0, nullptr, nullptr},
          },
      .letters = {{"timeout", 'T'}}};
  for (const ForeignFlag& flag : foreign_flags()) made.own.emplace_back(flag.name, flag.letter, "N", nullptr);
  return made;
}

Settings read_settings(Options& options) {
  const Reader own{options.own};
  for (const ForeignFlag& flag : foreign_flags()) {
    if (own.has(flag.name) && trimmed(own.text(flag.name)) != flag.idle_value)
      own.refuse(flag.name, fmt::format("nccl-tests' --{} is not supported: {}", flag.name, flag.why));
  }
  refuse_beside_whole_ids(options);
  Settings settings{.least_busbw = read_perf_variables(), .rehearsal = own.has("rehearse")};
  if (own.has("perf-name")) {
    settings.perf = find_perf_program(own.text("perf-name"));
    if (settings.perf == nullptr) own.refuse("perf-name", "nccl-tests has no such program");
    apply_perf_name(settings, options);
  }
  if (own.has("cta_policy"))
    set_comm_option(options.comm_options, fmt::format("cta_policy={}", own.number("cta_policy", 0, 0, 2)));
  settings.workloads = read_workloads(options.own, settings.perf != nullptr);
  settings.method = read_method(own, settings.perf != nullptr);
  settings.scaling = own.one("scaling", Scaling::none, [](const std::string& text) {
    return static_cast<Scaling>(1 + parse_choice("scaling", text, scaling_names));
  });
  for (const Workload& workload : settings.workloads) {
    if (own.has("scaling") && !workload.counts.empty())
      own.refuse("scaling", "it goes by sizes, and not by --count");
  }
  settings.cycles = own.number("run_cycles", 1, 0, 1'000'000);
  if (settings.cycles == 0)
    own.refuse("run_cycles", "every run of dtest ends by itself; give a number of cycles");
  settings.gpus = own.number("ngpus", 1, 1, 4096);
  return settings;
}

std::map<std::string, std::string> describe(const Settings& settings) {
  const Method& method = settings.method;
  std::map<std::string, std::string> described{
      {"trials", std::to_string(method.trials)},
      {"calls", method.calls == 0 ? "by size" : std::to_string(method.calls)},
      {"warm-up", std::to_string(method.warm_up)},
      {"checks", std::to_string(method.checks)},
      {"time of", std::string{average_names.at(static_cast<std::size_t>(method.average))}}};
  if (settings.scaling != Scaling::none)
    described["scaling"] = scaling_names.at(static_cast<std::size_t>(settings.scaling) - 1);
  return described;
}

std::string method_options(const Settings& settings) {
  const Method& method = settings.method;
  const Method usual;
  std::string text;
  const auto add = [&](const char* flag, auto member) {
    if (settings.perf != nullptr || method.*member != usual.*member)
      text += fmt::format(" {} {}", flag, static_cast<u64>(method.*member));
  };
  add("--trials", &Method::trials);
  add("-n", &Method::calls);
  add("-w", &Method::warm_up);
  add("-c", &Method::checks);
  add("-a", &Method::average);
  return text;
}

}  // namespace dtest::bench
