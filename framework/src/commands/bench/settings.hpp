// What to time and how, from the options of `dtest bench`. docs/reference/options.md describes them.
#pragma once

#include <optional>

#include "cli/command.hpp"
#include "cli/options.hpp"
#include "compare/floor.hpp"
#include "nccl_tests/names.hpp"

namespace dtest::bench {

/// The values of -z.
enum class Sync : std::uint8_t { none, with_barrier, wait, with_untimed_barrier };

/// How calls are issued. It is part of a case's id, where 0 is left out.
struct Issue {
  std::uint64_t grouped = 0;  ///< Calls in a group; 0 for no group.
  std::uint64_t graph = 0;    ///< Launches of a graph that holds a trial's calls.
  Sync sync = Sync::none;
  bool registered = false;
  MemoryKind memory =
      MemoryKind::plain;  ///< Stored ids spell registered memory as `registered=1`, so there this is plain.

  [[nodiscard]] MemoryKind kind_of_memory() const { return registered ? MemoryKind::registered : memory; }

  friend bool operator==(const Issue&, const Issue&) = default;
};

/// The values of -b, -e, -i and -f.
struct SizeRange {
  std::uint64_t least = 0;
  std::uint64_t most = 0;
  std::uint64_t step = 0;
  double factor = 1;  ///< Above 1, it replaces the step.
};

/// Some cases to time: those of the command line, or of one line of a file.
struct Workload {
  std::vector<std::string> suites;  ///< Empty for all, as for `dtypes` and `roots`.
  std::vector<Dtype> dtypes;
  std::vector<Op> ops;
  std::vector<std::uint64_t> roots;
  std::vector<std::uint64_t> ranks;  ///< Empty for the whole job.
  std::vector<std::uint64_t> sizes;
  std::vector<std::uint64_t> counts;  ///< In place of `sizes`.
  std::vector<Layout> layouts;
  Issue issue;
  std::string origin;  ///< "FILE, line 3", or empty for the command line.
  SizeRange range;
  std::vector<Split> splits{Split{}};
  std::vector<MemoryKind> memories{MemoryKind::plain};
};

/// The values of -a: which rank's time is a trial's.
enum class Average : std::uint8_t { rank_zero, mean, fastest, slowest };
enum class Scaling : std::uint8_t { none, strong, weak };

/// How samples are taken, the same for all cases.
struct Method {
  std::uint64_t trials = 20;
  std::uint64_t calls = 0;  ///< In each trial; 0 leaves it to the size.
  std::uint64_t warm_up = 5;
  std::uint64_t checks = 1;
  Average average = Average::slowest;
  bool times_each_call = false;
  /// Each trial is one call, on new data that is then verified.
  bool verifies_each_call = false;
};

/// What nccl-tests' flags add to its output.
struct PerfOutput {
  bool cpu_time = false;
  bool timestamps = false;
  std::uint64_t skipped_iterations = 0;
  std::string json;  ///< The file of -J.
  Arguments arguments;
  std::uint64_t gpus = 1;  ///< The -g that made this job.
};

struct Settings {
  const PerfProgram* perf = nullptr;  ///< Set under one of nccl-tests' names.
  std::vector<Workload> workloads;
  Method method;
  Scaling scaling = Scaling::none;
  std::uint64_t cycles = 1;
  std::uint64_t gpus = 1;
  bool in_one_process = false;  ///< Each process drives `gpus` of them, in place of starting a rank for each.
  bool is_endless = false;      ///< -N 0
  double burn_in = 0;           ///< Seconds.
  std::vector<Floor> floors;
  PerfVariables variables;
  PerfOutput output;
  std::string rerun;            ///< The part of `method_options` that is not the method's.
  std::string rerun_selection;  ///< What a rerun line needs if it names no case.
  bool rehearsal = false;       ///< It sets everything up, and times nothing.
};

Syntax syntax();

/// Also completes the common options. Throws UsageError. Unless `is_rank`, this process is yet to start the
/// job.
Settings read_settings(Options& options, bool is_rank = true);

/// For `RunInfo::settings`.
std::map<std::string, std::string> describe(const Settings& settings);

/// The options that a case's id does not stand for, each after a space.
std::string method_options(const Settings& settings);

}  // namespace dtest::bench
