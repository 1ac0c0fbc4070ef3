#include "commands/bench/workloads.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <boost/program_options/parsers.hpp>

#include "commands/bench/reader.hpp"
#include "core/axes.hpp"
#include "core/case_key.hpp"
#include "util/files.hpp"
#include "util/lines.hpp"
#include "util/text.hpp"

namespace dtest::bench {
namespace {

constexpr u64 largest_size = largest_count;
constexpr std::size_t most_sizes = 100'000;
constexpr u64 usual_largest = 32 << 20;
/// The options that a line of --workloads may hold.
constexpr auto workload_options = std::to_array<std::string_view>(
    {"suite", "minbytes", "maxbytes", "stepfactor", "stepbytes", "count", "dtype", "op", "root", "ranks",
     "layout", "unalign", "agg_iters", "cudagraph", "blocking", "local_register", "memory"});

/// Options that say the same thing in two ways.
constexpr auto rivals = std::to_array<std::pair<const char*, const char*>>({{"stepfactor", "stepbytes"},
                                                                            {"layout", "unalign"},
                                                                            {"memory", "local_register"},
                                                                            {"count", "minbytes"},
                                                                            {"count", "maxbytes"},
                                                                            {"count", "stepfactor"},
                                                                            {"count", "stepbytes"}});

std::vector<u64> sizes_in(const SizeRange& range) {
  const auto [least, most, step, factor] = range;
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

SizeRange read_range(const Reader& own, bool is_perf) {
  const u64 given_most = own.number("maxbytes", usual_largest, 0, largest_size);
  const u64 least =
      own.number("minbytes", std::min(given_most, is_perf ? usual_largest : 8), 0, largest_size);
  if (own.has("maxbytes") && given_most < least)
    own.refuse("maxbytes", fmt::format("it is below the least size, {}", least));
  const double factor = own.one("stepfactor", is_perf || own.has("stepbytes") ? 1.0 : 4.0, parse_real);
  if (factor < 1) own.refuse("stepfactor", "a factor cannot be below 1");
  const u64 most = std::max(given_most, least);
  const bool adds = factor == 1 && least < most;
  return {least, most, own.number("stepbytes", 1 << 20, adds ? 1 : 0, largest_size), factor};
}

Issue read_issue(const Reader& own) {
  const u64 grouped = own.number("agg_iters", 1, 1, 100'000);
  const Issue issue{grouped > 1 ? grouped : 0, own.number("cudagraph", 0, 0, 1'000'000),
                    static_cast<Sync>(own.number("blocking", 0, 0, 3))};
  if (issue.graph > 0 && issue.sync != Sync::none) own.refuse("blocking", "a graph (-G) cannot hold a wait");
  return issue;
}

Workload read_workload(const Reader& own, bool is_perf) {
  const auto numbers = [](u64 least, u64 most) {
    return [=](const std::string& text) { return parse_between(text, least, most); };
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
    return parse_between(text, 0, largest_size);
  });
  for (const char* name : {"minbytes", "maxbytes", "stepfactor", "stepbytes"}) {
    if (own.has("count") && own.has(name))
      own.refuse(name, "--count replaces the sizes; leave out one of them");
  }
  if (!own.has("count")) workload.sizes = sizes_in(workload.range = read_range(own, is_perf));
  // Under the names of nccl-tests the rows are those of nccl-tests, which stops short of -e.
  if (!is_perf && own.has("maxbytes") && workload.sizes.back() < workload.range.most)
    workload.sizes.push_back(workload.range.most);
  if (own.has("layout") && own.has("unalign"))
    own.refuse("unalign", "--layout gives the offsets; leave out one of them");
  const auto offset = static_cast<std::uint16_t>(own.number("unalign", 0, 0, 65'535));
  workload.layouts = own.list<Layout>("layout", {{false, offset, offset}}, parse_layout);
  if (is_perf && !own.has("layout")) workload.layouts.push_back({true, offset});
  workload.issue = read_issue(own);
  if (own.has("memory") && own.has("local_register"))
    own.refuse("local_register", "--memory says the same; leave out one of them");
  workload.memories =
      own.list<MemoryKind>("memory", {static_cast<MemoryKind>(own.number("local_register", 0, 0, 2))},
                           [&](const std::string& text) {
                             // In nccl-tests, --memory 0 turns a report off.
                             return is_perf && text == "0" ? MemoryKind::plain : parse_memory(text);
                           });
  if (is_perf && workload.memories.size() > 1)
    own.refuse("memory", "the table has room for one kind; use dtest bench");
  return workload;
}

struct WorkloadLine {
  int number = 0;
  std::string group;  ///< Normalized. Empty before the first "[name]".
  std::vector<std::string> words;
};

/// In the file of --workloads, "[name]" starts a group, and each other line holds options. Gives the lines of
/// the named groups, or of all if none is named.
std::vector<WorkloadLine> workload_lines(const std::vector<Line>& file,
                                         const std::vector<std::string>& groups) {
  std::vector<std::string_view> names;
  std::vector<WorkloadLine> lines;
  for (const Line& each : file) {
    const std::string_view line = each.text;
    if (line.starts_with('[') && line.ends_with(']') && !trimmed(line.substr(1, line.size() - 2)).empty()) {
      names.push_back(trimmed(line.substr(1, line.size() - 2)));
    } else if (!line.starts_with('-')) {
      throw UsageError(
          fmt::format("line {}: '{}' is neither a [name] nor options such as -b 1M", each.number, line));
    } else {
      try {
        lines.push_back({each.number, names.empty() ? "" : normalized(names.back()),
                         boost::program_options::split_unix(each.text)});
      } catch (const std::exception& error) {
        throw UsageError(fmt::format("line {}: {}", each.number, error.what()));
      }
    }
  }
  std::set<std::string> chosen;
  for (const std::string& group : groups) {
    const std::string name = normalized(names.at(parse_choice("group", group, names)));
    if (std::ranges::count(lines, name, &WorkloadLine::group) == 0)
      throw UsageError(fmt::format("the group '{}' is empty", group));
    chosen.insert(name);
  }
  if (!chosen.empty()) std::erase_if(lines, [&](const auto& line) { return !chosen.contains(line.group); });
  if (lines.empty()) throw UsageError("it holds no workload");
  return lines;
}

/// The command line gives what a line leaves out.
Workload read_line(const WorkloadLine& line, RawOptions defaults) {
  Options options = parse_options(line.words, {}, syntax());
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

std::vector<Workload> read_file_of(const RawOptions& own) {
  const Reader reader{own};
  const std::string path = reader.text("workloads");
  const auto groups = reader.list<std::string>("group", {}, std::identity{});
  const std::string bytes = read_file(path);
  const auto lines = prefixed(path + ", ", [&] { return workload_lines(content_lines(bytes), groups); });
  std::vector<Workload> workloads;
  std::size_t sizes = 0;
  for (const WorkloadLine& line : lines) {
    const std::string origin = fmt::format("{}, line {}", path, line.number);
    Workload& workload =
        workloads.emplace_back(prefixed(origin + ": ", [&] { return read_line(line, own); }));
    workload.origin = origin;
    sizes += workload.sizes.size() + workload.counts.size();
    if (sizes > most_sizes)
      throw UsageError(fmt::format("{}: the lines have more than {} sizes in all", origin, most_sizes));
  }
  return workloads;
}

}  // namespace

std::vector<Workload> read_workloads(const RawOptions& own, bool is_perf) {
  const Reader reader{own};
  if (reader.has("workloads")) return read_file_of(own);
  if (reader.has("group")) reader.refuse("group", "it needs --workloads FILE");
  return {read_workload(reader, is_perf)};
}

void refuse_beside_whole_ids(const Options& options) {
  const auto is_whole = [](const std::string& id) {
    return !CaseKey{id}.axes().empty() && id.find_first_of("*?") == std::string::npos;
  };
  const std::vector<std::string>& cases = options.selection.cases;
  if (cases.empty() || !std::ranges::all_of(cases, is_whole)) return;
  for (const auto& [name, raw_options] : options.own) {
    if (std::ranges::count(workload_options, name) > 0)
      throw UsageError(
          fmt::format("{} has no effect, as the id of --case says what to time", raw_options.back().origin));
  }
}

std::string spell_workloads(const RawOptions& own) {
  std::string text;
  for (const auto& [name, values] : own) {
    constexpr auto others = std::to_array<std::string_view>({"workloads", "group", "scaling", "floor"});
    if (std::ranges::count(workload_options, name) + std::ranges::count(others, name) == 0) continue;
    for (const RawValue& given : values) text += " --" + name + " " + printable_line(shell_word(given.value));
  }
  return text;
}

}  // namespace dtest::bench
