#include "commands/bench/settings.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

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
  for (const char* name : {"suite", "workloads", "scaling", "ranks", "floor", "burn-in"}) {
    if (options.given.contains(name))
      throw UsageError(
          fmt::format("--{} does not fit the table of {}; use dtest bench", name, settings.perf->name));
  }
  for (const char* name : {"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", "NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY"}) {
    if (settings.perf->pattern == PerfPattern::weighted && !environment(name).empty() &&
        environment(name) != "0")
      throw UsageError(fmt::format("{} is not supported", name));
  }
  // A health check must not pass on a node that has lost its GPUs.
  if (options.backend == "auto") options.backend = "nccl";
}

/// The program's name, and its own options with the values that count.
Arguments perf_arguments(const RawOptions& own, const Settings& settings) {
  Arguments words{std::string{settings.perf->name}};
  for (const auto& [name, values] : own) {
    if (name == "perf-name" || name == "started-ranks") continue;
    words.insert(words.end(), {values.front().origin,
                               name == "ngpus" ? std::to_string(settings.output.gpus) : values.back().value});
  }
  return words;
}

void read_perf_output(const Reader& own, Settings& settings) {
  for (const char* name :
       {"report_cputime", "report_timestamps", "per_iter_timing", "per_iter_skip", "output_file"}) {
    if (settings.perf == nullptr && own.has(name) && trimmed(own.text(name)) != "0")
      own.refuse(name, "it is for the table of all_reduce_perf and its like");
  }
  PerfOutput& output = settings.output;
  output.cpu_time = own.number("report_cputime", 0, 0, 1) == 1;
  output.timestamps = own.number("report_timestamps", 0, 0, 1) == 1;
  output.json = settings.perf == nullptr ? "" : own.text("output_file");
  output.gpus = own.number("started-ranks", 1, 1, 4096);
  settings.method.times_each_call = own.number("per_iter_timing", 0, 0, 1) == 1;
  if (!settings.method.times_each_call) return;
  output.skipped_iterations = own.number("per_iter_skip", 0, 0, settings.method.calls - 1);
  if (settings.method.calls > 1'000'000)
    own.refuse("per_iter_timing", "it keeps at most 1,000,000 iterations");
  if (settings.workloads.front().issue.graph > 0)
    own.refuse("per_iter_timing", "a graph (-G) has no single calls");
}

void read_cycles(const Reader& own, Settings& settings) {
  const u64 cycles = own.number("run_cycles", 1, 0, 1'000'000);
  settings.cycles = std::max<u64>(cycles, 1);
  settings.is_endless = cycles == 0;
  if (settings.is_endless && settings.perf == nullptr)
    own.refuse("run_cycles", "only all_reduce_perf and its like run without end; use --burn-in TIME");
}

void read_splits(const Reader& own, Settings& settings) {
  std::vector<Split> splits{settings.variables.split};
  if (own.has("split") || settings.burn_in > 0) {
    splits.clear();
    const auto usual = {parse_splits("none"), parse_splits("host"), parse_splits("pair")};
    for (const auto& each : own.list<std::vector<Split>>("split", usual, parse_splits))
      splits.insert(splits.end(), each.begin(), each.end());
  }
  std::vector<std::string> names;
  std::ranges::transform(splits, std::back_inserter(names), [](const Split& split) { return name(split); });
  if (std::ranges::any_of(splits, &Split::is_arithmetic))
    settings.rerun += fmt::format(" --split {}", fmt::join(names, ","));
  for (Workload& workload : settings.workloads) {
    if (splits != workload.splits && (!workload.ranks.empty() || settings.scaling != Scaling::none))
      throw UsageError("a split divides all ranks of the job, so it does not go with --ranks or --scaling");
    workload.splits = splits;
  }
}

/// Outside a burn-in, each floor brings its own case.
void read_floors(const RawOptions& own, Settings& settings) {
  if (!own.contains("floor")) return;
  for (const RawValue& given : own.at("floor")) {
    const Floor& floor =
        settings.floors.emplace_back(prefixed(given.origin + ": ", [&] { return parse_floor(given.value); }));
    if (settings.burn_in > 0) continue;
    settings.workloads.push_back({.suites = {std::string{traits_of(floor.collective).suite}},
                                  .dtypes = {Dtype::float32},
                                  .ops = {Op::sum},
                                  .roots = {0},
                                  .sizes = {floor.bytes},
                                  .layouts = {Layout{}},
                                  .splits = parse_splits(name(floor.by))});
  }
}

/// The cases of a burn-in are stretches of time, so the options that choose its calls go into the workloads.
void prepare_burn_in(const Reader& own, Settings& settings, Options& options) {
  for (const char* name :
       {"baseline", "scaling", "ranks", "run_cycles", "trials", "iters", "warmup_iters", "check", "agg_iters",
        "cudagraph", "local_register", "memory", "blocking", "workloads"}) {
    if (own.has(name)) own.refuse(name, "it does not go with --burn-in");
  }
  Workload& workload = settings.workloads.front();
  workload.suites = std::exchange(options.selection.suites, {});
  if (workload.suites.empty()) workload.suites = {"allreduce"};
  if (!own.has("minbytes") && !own.has("count"))
    workload.sizes = {own.has("maxbytes") ? workload.range.most : 256 << 20};
  settings.method = {.trials = 8, .calls = 1, .warm_up = 0, .verifies_each_call = true};
  settings.rerun = " --suite " + shell_word(fmt::format("{}", fmt::join(workload.suites, ",")));
  for (const auto& [name, values] : options.own) {
    for (const RawValue& given : values)
      settings.rerun += fmt::format(" --{} {}", name, shell_word(given.value));
  }
}

/// Throws UsageError for what needs one process for each GPU.
void require_fit_for_one_process(const Reader& own, const Settings& settings) {
  const auto refuse = [&](std::string_view what) {
    throw UsageError(fmt::format(
        "{} needs one process for each GPU: start that many, with -g 1 and without --one-process", what));
  };
  for (const char* name : {"burn-in", "floor"}) {
    if (own.has(name)) refuse(fmt::format("--{}", name));
  }
  if (settings.method.times_each_call) refuse("-I");
  if (settings.is_endless) refuse("-N 0");
  if (settings.perf != nullptr && settings.perf->pattern != PerfPattern::library) refuse(settings.perf->name);
  for (const Workload& workload : settings.workloads) {
    if (workload.memories != std::vector{MemoryKind::plain}) refuse("registered memory");
    if (workload.splits != std::vector{Split{}}) refuse("a split");
  }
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
              {"split", 0, "LIST",
               "Time groups at once, and compare them: none, host, rail, pair, or as in NCCL_TESTS_SPLIT"},
              {"floor", 0, "LINE", "Also time this, and fail below that bus GB/s: 'allreduce 1G 350 host'"},
              {"burn-in", 0, "TIME", "Repeat verified calls for so long, and fail if their speed falls"},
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
              {"memory", 0, "LIST", "Kinds of memory: plain (default), registered, window"},
              {"local_register", 'R', "0|1|2", "The same by number"},
              {"run_cycles", 'N', "N", "Go through all cases N times"},
              {"ngpus", 'g', "N", "Under a launcher, the GPUs of each process; without one, start N ranks"},
              {"one-process", 0, nullptr, "Without a launcher too, drive the GPUs of -g from one process"},
              {"baseline", 0, "DIR", "Compare with these results, or logs of nccl-tests", Effect::none},
              {"alpha", 0, "RATE", "As for dtest compare", Effect::none},
              {"min-effect", 0, "RATE", "As for dtest compare", Effect::none},
              {"threshold", 0, "RATE", "As for dtest compare", Effect::none},

              {"cta_policy", 'x', "N", nullptr},
              {"report_cputime", 'C', "N", nullptr},
              {"report_timestamps", 'S', "N", nullptr},
              {"per_iter_timing", 'I', "N", nullptr},
              {"per_iter_skip", 'K', "N", nullptr},
              {"output_file", 'J', "FILE", nullptr, Effect::none},
              {"started-ranks", 0, "N", nullptr},
              {"perf-name", 0, "NAME", nullptr},
              {"rehearse", 0, nullptr, nullptr},
          },
      .letters = {{"timeout", 'T'}}};
  for (const ForeignFlag& flag : foreign_flags()) made.own.emplace_back(flag.name, flag.letter, "N", nullptr);
  return made;
}

Settings read_settings(Options& options, bool is_rank) {
  const Reader own{options.own};
  for (const ForeignFlag& flag : foreign_flags()) {
    if (own.has(flag.name) && trimmed(own.text(flag.name)) != flag.idle_value)
      own.refuse(flag.name, fmt::format("nccl-tests' --{} is not supported: {}", flag.name, flag.why));
  }
  Settings settings{.burn_in = own.one("burn-in", 0.0, parse_duration),
                    .variables = read_perf_variables(),
                    .rehearsal = own.has("rehearse")};
  if (settings.burn_in == 0) {
    refuse_beside_whole_ids(options);
    settings.rerun_selection = spell_workloads(options.own);
  }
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
  read_cycles(own, settings);
  read_splits(own, settings);
  if (settings.perf != nullptr && settings.workloads.front().splits.size() > 1)
    own.refuse("split", "the table has room for one split; use dtest bench");
  if (settings.burn_in > 0) prepare_burn_in(own, settings, options);
  read_floors(options.own, settings);
  read_perf_output(own, settings);
  options.device = settings.variables.device;
  options.devices_ascend = settings.output.gpus > 1;
  settings.gpus = own.number("ngpus", 1, 1, 4096);
  settings.in_one_process = own.has("one-process") || (settings.gpus > 1 && is_rank);
  if (settings.in_one_process) {
    require_fit_for_one_process(own, settings);
    options.gpus_of_rank = static_cast<int>(settings.output.gpus = settings.gpus);
    settings.rerun += fmt::format(" -g {} --one-process", settings.gpus);
  }
  if (settings.perf != nullptr) settings.output.arguments = perf_arguments(options.own, settings);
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
  if (settings.in_one_process) described["GPUs of a process"] = std::to_string(settings.gpus);
  if (settings.burn_in > 0) described["burn-in"] = fmt::format("{:g} s", settings.burn_in);
  return described;
}

std::string method_options(const Settings& settings) {
  const Method& method = settings.method;
  const Method usual;
  std::string text = settings.rerun;
  if (settings.burn_in > 0) return text;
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
