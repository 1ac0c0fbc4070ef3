#include "bench/settings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "bench/workload_file.hpp"
#include "core/case_id.hpp"
#include "core/comm_options.hpp"
#include "core/errors.hpp"
#include "core/portable.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/files.hpp"

namespace dtest::bench {
namespace {

constexpr u64 largest_size = u64{1} << 48;
constexpr std::size_t most_sizes = 100'000;
constexpr u64 usual_largest = 32 << 20;
constexpr auto scaling_names = std::to_array<std::string_view>({"strong", "weak"});
constexpr auto average_names = std::to_array<std::string_view>(
    {"rank 0", "the mean of the ranks", "the fastest rank", "the slowest rank"});
/// What a line of a file may say.
constexpr auto workload_options = std::to_array<std::string_view>(
    {"suite", "minbytes", "maxbytes", "stepfactor", "stepbytes", "count", "dtype", "op", "root", "ranks",
     "layout", "unalign", "agg_iters", "cudagraph", "blocking", "local_register"});

/// Options that say the same thing in two ways.
constexpr auto rivals = std::to_array<std::pair<const char*, const char*>>({{"stepfactor", "stepbytes"},
                                                                            {"layout", "unalign"},
                                                                            {"count", "minbytes"},
                                                                            {"count", "maxbytes"},
                                                                            {"count", "stepfactor"},
                                                                            {"count", "stepbytes"}});

/// Reads the command's own options. Errors name the option as it was typed.
class Reader {
 public:
  explicit Reader(const Givens& givens) : givens_(givens) {}

  [[nodiscard]] bool has(const char* name) const { return givens_.contains(name); }

  [[noreturn]] void refuse(const char* name, std::string_view why) const {
    const Given& given = givens_.at(name).back();
    throw UsageError(fmt::format("{} {}: {}", given.origin, given.value, why));
  }

  /// The last one counts, as in nccl-tests, whose scripts append to a list of defaults.
  template <class Value, class Parse>
  [[nodiscard]] Value one(const char* name, Value usual, Parse parse) const {
    return has(name) ? named(givens_.at(name).back(), parse) : std::move(usual);
  }

  [[nodiscard]] u64 number(const char* name, u64 usual, u64 least, u64 most) const {
    return one(name, usual, [&](const std::string& text) { return within(text, least, most); });
  }

  /// `all` is what the word "all" stands for.
  template <class Value, class Parse>
  [[nodiscard]] std::vector<Value> list(const char* name, std::vector<Value> usual, Parse parse,
                                        const std::optional<std::vector<Value>>& all = {}) const {
    return one(name, std::move(usual), [&](const std::string& text) {
      if (all && (normalized(text) == "all" || trimmed(text) == "-1")) return *all;
      std::vector<Value> values;
      for (const std::string& item : split_list(text)) values.push_back(parse(item));
      if (values.empty()) throw UsageError("the list is empty");
      return values;
    });
  }

  static u64 within(const std::string& text, u64 least, u64 most) {
    const u64 value = parse_number(text);
    if (value < least || value > most)
      throw UsageError(fmt::format("{} is not between {} and {}", text, least, most));
    return value;
  }

 private:
  template <class Parse>
  static std::invoke_result_t<Parse, std::string> named(const Given& given, Parse parse) {
    try {
      return parse(given.value);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", given.origin, error.what()));
    }
  }

  const Givens& givens_;
};

std::vector<u64> read_sizes(const Reader& own, bool is_perf) {
  const u64 given_most = own.number("maxbytes", usual_largest, 0, largest_size);
  const u64 least =
      own.number("minbytes", std::min(given_most, is_perf ? usual_largest : 8), 0, largest_size);
  if (own.has("maxbytes") && given_most < least)
    own.refuse("maxbytes", fmt::format("it is below the least size, {}", least));
  const double factor = own.one("stepfactor", is_perf || own.has("stepbytes") ? 1.0 : 4.0, parse_real);
  if (factor < 1) own.refuse("stepfactor", "a factor cannot be below 1");
  const u64 most = std::max(given_most, least);
  const bool adds = factor == 1 && least < most;
  return size_range(least, most, own.number("stepbytes", 1 << 20, adds ? 1 : 0, largest_size), factor);
}

Issue read_issue(const Reader& own) {
  const u64 grouped = own.number("agg_iters", 1, 1, 100'000);
  if (own.number("local_register", 0, 0, 2) == 2)
    own.refuse("local_register", "dtest has no symmetric windows; -R 1 registers the buffers");
  const Issue issue{grouped > 1 ? grouped : 0, own.number("cudagraph", 0, 0, 1'000'000),
                    static_cast<Sync>(own.number("blocking", 0, 0, 3)),
                    own.number("local_register", 0, 0, 1) == 1};
  if (issue.graph > 0 && issue.sync != Sync::none) own.refuse("blocking", "a graph (-G) cannot hold a wait");
  return issue;
}

Workload read_workload(const Reader& own, bool is_perf) {
  const auto numbers = [](u64 least, u64 most) {
    return [=](const std::string& text) { return Reader::within(text, least, most); };
  };
  Workload workload;
  workload.dtypes = own.list<Dtype>("dtype", {Dtype::float32}, parse_dtype, std::vector<Dtype>{});
  workload.ops = own.list<Op>("op", {Op::sum}, parse_op,
                              std::vector{Op::sum, Op::prod, Op::max, Op::min, Op::avg, Op::premulsum});
  workload.roots = own.list<u64>("root", {0}, numbers(0, 1 << 20), std::vector<u64>{});
  workload.ranks = own.list<u64>("ranks", {}, numbers(1, 1 << 20));
  workload.counts = own.list<u64>("count", {}, [](const std::string& text) {
    if (text.size() == 3 && text.starts_with('0'))
      throw UsageError("a comma separates counts, so write a number without any");
    return Reader::within(text, 0, largest_size);
  });
  for (const char* name : {"minbytes", "maxbytes", "stepfactor", "stepbytes"}) {
    if (own.has("count") && own.has(name))
      own.refuse(name, "--count replaces the sizes; leave out one of them");
  }
  if (!own.has("count")) workload.sizes = read_sizes(own, is_perf);
  if (own.has("layout") && own.has("unalign"))
    own.refuse("unalign", "--layout gives the offsets; leave out one of them");
  const auto offset = static_cast<std::uint16_t>(own.number("unalign", 0, 0, 65'535));
  workload.layouts = own.list<Layout>("layout", {{false, offset, offset}}, parse_layout);
  if (is_perf && !own.has("layout")) workload.layouts.push_back({true, offset});
  workload.issue = read_issue(own);
  return workload;
}

/// The command line gives what a line leaves out.
Workload read_line(const WorkloadLine& line, Givens defaults) {
  const Command command = syntax();
  Options options = parse_options(line.words, {}, &command);
  for (const auto& [name, value] : options.given) {
    if (std::ranges::count(workload_options, name) == 0)
      throw UsageError(fmt::format("--{} is for the whole run, and goes on the command line", name));
  }
  for (const auto& [one, other] : rivals) {
    if (options.own.contains(one)) defaults.erase(other);
    if (options.own.contains(other)) defaults.erase(one);
  }
  options.own.merge(defaults);
  Workload workload = read_workload(Reader{options.own}, false);
  workload.suites = options.selection.suites;
  return workload;
}

std::vector<Workload> read_file_of(const Givens& own) {
  const Reader reader{own};
  const std::string& path = own.at("workloads").back().value;
  const auto groups = reader.list<std::string>("group", {}, [](const std::string& name) { return name; });
  std::string bytes = read_file(path);
  std::vector<Workload> workloads;
  std::string where;
  try {
    for (const WorkloadLine& line : workload_lines(std::move(bytes), groups)) {
      where = fmt::format("line {}: ", line.number);
      workloads.push_back(read_line(line, own));
    }
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, {}{}", path, where, error.what()));
  }
  return workloads;
}

Method read_method(const Reader& own, bool is_perf) {
  const Method usual = is_perf ? Method{1, 20, 1, 1, Average::mean} : Method{};
  constexpr u64 most_calls = 1'000'000'000;
  return {own.number("trials", usual.trials, 1, 100'000), own.number("iters", usual.calls, 1, most_calls),
          own.number("warmup_iters", usual.warm_up, 0, most_calls),
          own.number("check", usual.checks, 0, most_calls),
          static_cast<Average>(own.number("average", static_cast<u64>(usual.average), 0, 3))};
}

void refuse_beside_whole_ids(const Options& options) {
  const auto is_whole = [](const std::string& id) {
    return !axes_in_id(id).empty() && id.find_first_of("*?") == std::string::npos;
  };
  const std::vector<std::string>& cases = options.selection.cases;
  if (cases.empty() || !std::ranges::all_of(cases, is_whole)) return;
  for (const auto& [name, givens] : options.own) {
    if (std::ranges::count(workload_options, name) > 0)
      throw UsageError(
          fmt::format("{} has no effect, as the id of --case says what to time", givens.back().origin));
  }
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

std::vector<u64> size_range(u64 least, u64 most, u64 step, double factor) {
  std::vector<u64> sizes;
  for (u64 size = least; size <= most;) {
    if (sizes.size() == most_sizes)
      throw UsageError(
          fmt::format("from {} to {} bytes there are more than {} sizes; take larger steps, such as -f 2",
                      least, most, most_sizes));
    sizes.push_back(size);
    const double scaled = std::min(static_cast<double>(size) * factor, 2.0 * largest_size);
    size = std::max(size + 1, factor > 1 ? static_cast<u64>(scaled) : size + step);
  }
  return sizes;
}

Settings read_settings(Options& options) {
  const Reader own{options.own};
  for (const ForeignFlag& flag : foreign_flags()) {
    if (own.has(flag.name) && trimmed(options.own.at(flag.name).back().value) != flag.idle_value)
      own.refuse(flag.name, fmt::format("nccl-tests' --{} is not supported: {}", flag.name, flag.why));
  }
  refuse_beside_whole_ids(options);
  Settings settings{.least_busbw = read_perf_variables(), .rehearsal = own.has("rehearse")};
  if (own.has("perf-name")) {
    settings.perf = find_perf_program(options.own.at("perf-name").back().value);
    if (settings.perf == nullptr) own.refuse("perf-name", "nccl-tests has no such program");
    apply_perf_name(settings, options);
  }
  if (own.has("cta_policy"))
    set_comm_option(options.comm_options, fmt::format("cta_policy={}", own.number("cta_policy", 0, 0, 2)));
  if (own.has("group") && !own.has("workloads")) own.refuse("group", "it needs --workloads FILE");
  settings.workloads = own.has("workloads") ? read_file_of(options.own)
                                            : std::vector{read_workload(own, settings.perf != nullptr)};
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
