#include <algorithm>

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "compare/log_text.hpp"
#include "core/errors.hpp"
#include "core/prefixed.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "locate/programme.hpp"
#include "runner/options.hpp"

namespace dtest {
namespace {

constexpr double default_step_timeout = 20;
constexpr int default_stops = 12;

double parse_factor(std::string_view typed) {
  std::string text = lower_case(trimmed(typed));
  if (text.ends_with('x')) text.pop_back();
  const double factor = number_in(text).value_or(0);
  if (factor <= 1 || factor > 1e6)
    throw UsageError(fmt::format("'{}' is not a number above 1, such as 2.5", typed));
  return factor;
}

std::size_t parse_size(std::string_view text) {
  const std::uint64_t bytes = parse_number(text);
  if (bytes < 1024 || bytes > std::uint64_t{1} << 30 || bytes % 4 != 0)
    throw UsageError(fmt::format("{} is not a multiple of 4 from 1K to 1G", text));
  return bytes;
}

int parse_stops(std::string_view text) {
  const std::uint64_t stops = parse_number(text);
  if (stops > 1000) throw UsageError(fmt::format("{} is not between 0 and 1000", text));
  return static_cast<int>(stops);
}

/// Reads the command's own options, and spells them out again for a rerun line.
class Reader {
 public:
  explicit Reader(const Givens& givens) : givens_(givens) {}

  template <class T, class Parse>
  T read(const std::string& name, T fallback, Parse parse) {
    const auto found = givens_.find(name);
    if (found == givens_.end()) return fallback;
    std::optional<T> value;
    for (const auto& [origin, text] : found->second) {
      prefixed(origin + ": ", [&] {
        const T parsed = parse(text);
        if (value.value_or(parsed) != parsed)
          throw UsageError(
              fmt::format("given twice, as '{}' and as '{}'", found->second.front().value, text));
        value = parsed;
      });
    }
    rerun += fmt::format(" --{}={}", name, *value);
    return *value;
  }

  std::string rerun;

 private:
  const Givens& givens_;
};

std::shared_ptr<Programme> prepare_locate(Options& options) {
  // A rerun line names an attempt, which means nothing without those before it: the whole search runs.
  for (const auto& [origin, id] : options.own["case"]) {
    if (origin == "--case" && !id.starts_with("locate/search/"))
      throw UsageError("--case is for test runs, and not for this command");
  }
  if (options.surplus == Surplus::idle)
    throw UsageError("locate clears no rank that sits idle; start one rank for each GPU");

  Reader reader{options.own};
  const double usual_limit = std::min(default_step_timeout, options.timeout);
  locate::Settings settings{
      .strategy = {reader.read("all-pairs", false, parse_switch),
                   reader.read("slow-factor", locate::Strategy::default_slow_factor, parse_factor)},
      .timed_bytes = reader.read("size", std::size_t{0}, parse_size),
      .large_bytes = reader.read("large-size", std::size_t{0}, parse_size),
      .step_timeout = reader.read("step-timeout", usual_limit, parse_seconds),
      .timeout = options.timeout,
      .attempts = 1 + reader.read("max-hangs", options.results.empty() ? 0 : default_stops, parse_stops),
      .needs_gpus = options.backend == "auto",
      .is_launched = !options.launched_as.empty()};
  settings.rerun = reader.rerun;
  return locate::make_programme(std::move(settings));
}

}  // namespace

const Command& locate_command() {
  static const Command command{
      "locate",
      R"(Finds the rank, link or host that corrupts data, is slow or hangs.

Usage:
  dtest launch -np N locate [options]   Goes on after a hang or crash
  mpirun -np N dtest locate [options]   Ends at the first one

Exit code: 0 no fault found, 1 a finding or an inconclusive search, 2 bad usage or set-up, 3 cut short.)",
      {{"all-pairs", 0, nullptr, "Check and time every link in full, which takes about N rounds"},
       {"slow-factor", 0, "X", "A link is slow if it takes X times as long as its like (default 1.8)"},
       {"size", 0, "BYTES", "Size of a timed message (default 16M on GPUs, 1M on the host)"},
       {"large-size", 0, "BYTES", "Size of a large all-reduce (default 80M on GPUs, 8M on the host)"},
       {"step-timeout", 0, "SECONDS", "After so long an exchange counts as hung (default 20); 0 for never"},
       {"max-hangs", 0, "N", "Go on after at most N hangs or crashes (default 12)"},
       {"case", 0, "ID", nullptr}},
      {"suite",
       "exclude",
       "list",
       "level",
       "dtype",
       "op",
       "count",
       "ranks",
       "layout",
       "mode",
       "root",
       "algo",
       "proto",
       "repeat",
       "duration",
       "iteration",
       "expected-failures",
       "shard",
       "rerun-failed",
       "fail-fast",
       "fail-on-skip"},
      prepare_locate};
  return command;
}

}  // namespace dtest
