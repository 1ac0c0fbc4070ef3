#include <algorithm>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/options.hpp"
#include "commands/locate/job.hpp"
#include "core/spelling.hpp"
#include "job/rank_main.hpp"
#include "launcher/matrix.hpp"
#include "util/errors.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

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

int parse_stops(std::string_view text) { return static_cast<int>(parse_between(text, 0, 1000)); }

/// Reads the command's own options, and spells them out again for a rerun line.
class OwnOptions {
 public:
  explicit OwnOptions(const RawOptions& raw_options) : raw_options_(raw_options) {}

  template <class T, class Parse>
  T read(const std::string& name, T fallback, Parse parse) {
    const auto found = raw_options_.find(name);
    if (found == raw_options_.end()) return fallback;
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
  const RawOptions& raw_options_;
};

std::shared_ptr<JobCommand> prepare_locate(Options& options) {
  // A rerun line names an attempt, which means nothing without those before it: the whole search runs.
  for (const auto& [origin, id] : options.own["case"]) {
    if (origin == "--case" && !id.starts_with("locate/search/"))
      throw UsageError("--case is for test runs, and not for this command");
  }
  if (options.surplus == Surplus::idle)
    throw UsageError("locate clears no rank that sits idle; start one rank for each GPU");

  OwnOptions reader{options.own};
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
  return locate::make_job(std::move(settings));
}

}  // namespace

Command locate_command() {
  return {
      .name = "locate",
      .synopsis = "mpirun -np N {0} locate",
      .summary = "Find the bad rank, link or host",
      .usage = R"(Finds the rank, link or host that corrupts data, is slow or hangs.

Usage:
  dtest launch -np N locate [options]   Goes on after a hang or crash
  mpirun -np N dtest locate [options]   Ends at the first one

Exit code: 0 no fault found, 1 a finding or an inconclusive search, 2 bad usage or set-up, 3 cut short.)",
      .syntax =
          {{OptionGroup::console, OptionGroup::reports, OptionGroup::setup, OptionGroup::job},
           {{"all-pairs", 0, nullptr, "Check and time every link in full, which takes about N rounds"},
            {"slow-factor", 0, "X", "A link is slow if it takes X times as long as its like (default 1.8)"},
            {"size", 0, "BYTES", "Size of a timed message (default 16M on GPUs, 1M on the host)"},
            {"large-size", 0, "BYTES", "Size of a large collective (default 80M on GPUs, 8M on the host)"},
            {"step-timeout", 0, "SECONDS",
             "After so long an exchange counts as hung (default 20); 0 for never"},
            {"max-hangs", 0, "N", "Go on after at most N hangs or crashes (default 12)"},
            {"case", 0, "ID", nullptr}}},
      .main = rank_main,
      .prepare = prepare_locate,
      .launch = launch_jobs};
}

}  // namespace dtest
