// The options of a test run. docs/command-line.md describes them.
#pragma once

#include <optional>

#include <dtest/comm_options.hpp>
#include <dtest/types.hpp>

#include "platform/binding.hpp"
#include "runner/doctest_flags.hpp"
#include "runner/selection.hpp"

namespace dtest {

enum class Color : std::uint8_t { automatic, always, never };

struct Command;

struct Given {
  std::string origin;  ///< How an error message refers to it.
  std::string value;
};

/// Values by their option's name.
using Givens = std::map<std::string, std::vector<Given>>;

struct Options {
  static constexpr std::uint64_t default_seed = 1;
  /// NCCL can take a minute to start on a large cluster.
  static constexpr double default_timeout = 180;

  bool help = false;
  bool version = false;
  bool list = false;
  Selection selection;
  std::string rerun_failed;
  Level level = Level::standard;
  std::string backend = "auto";
  CommOptions comm_options;
  Surplus surplus = Surplus::refuse;
  std::uint64_t seed = default_seed;
  std::optional<std::uint64_t> repeat;
  std::uint64_t iteration = 1;  ///< The number of the first repeat.
  double duration = 0;
  double timeout = default_timeout;
  bool strict = false;
  bool fail_fast = false;
  bool fail_on_skip = false;
  std::string expected_failures;
  std::optional<std::uint64_t> expect_ranks;
  std::optional<std::uint64_t> expect_hosts;
  std::string expect_transport;
  std::string results;
  bool resume = false;
  Color color = Color::automatic;
  std::optional<bool> github;
  std::string control_address;
  bool no_capture = false;
  std::string trace;
  bool nccl_profiler = false;
  DoctestFlags doctest;
  Givens own;  ///< The options of the command.

  // From `dtest launch`.
  std::string launched_as;
  std::string nccl_from;  ///< The folder of --nccl-lib.
  bool scratch_results = false;
  std::vector<std::string> varied;  ///< The variables of --env-matrix.

  /// Every option that was given anywhere, as typed, for comparing between ranks.
  std::map<std::string, std::string> given;
};

/// The command line overrides DTEST_* variables, which override the --config file. `variables` holds
/// NAME=value entries. Throws UsageError.
Options parse_options(const std::vector<std::string>& arguments, const std::vector<std::string>& variables,
                      const Command* command = nullptr);

/// The entries of this process's environment.
std::vector<std::string> environment_entries();

std::string options_help(const Command* command = nullptr);

}  // namespace dtest
