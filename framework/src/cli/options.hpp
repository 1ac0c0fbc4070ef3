// The options of a test run. cli/option_table.cpp has the spec of each.
#pragma once

#include <optional>

#include <dtest/comm_options.hpp>
#include <dtest/types.hpp>

#include "cli/doctest_flags.hpp"
#include "cli/option_spec.hpp"
#include "os/streams.hpp"
#include "plan/selection.hpp"
#include "platform/binding.hpp"

namespace dtest {

struct RawValue {
  std::string origin;  ///< How an error message refers to it.
  std::string value;
};

/// Values by their option's name.
using RawOptions = std::map<std::string, std::vector<RawValue>>;

struct Options {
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
  /// From NCCL_TESTS_DEVICE: the GPU of this rank, or with `devices_ascend` that of its host's first rank.
  std::optional<int> device;
  bool devices_ascend = false;
  int gpus_of_rank = 1;  ///< In a benchmark, a process may drive several that follow each other.
  std::uint64_t seed = 1;
  std::optional<std::uint64_t> repeat;
  std::uint64_t iteration = 1;  ///< The number of the first repeat.
  double duration = 0;
  double timeout = default_timeout;
  double experiment_time = default_timeout;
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
  RawOptions own;     ///< The options of the command.
  Arguments paths;    ///< The arguments that are no options, for a command that takes such.
  Arguments ignored;  ///< The options that were given and have no effect on this command.

  // From `dtest launch`.
  std::string launched_as;
  std::string nccl_from;  ///< The folder of --nccl-lib.
  bool scratch_results = false;
  bool record_trials = false;       ///< For `dtest reproduce`.
  bool record_last_trials = false;  ///< With it, the journal has the latest Trials before each is run.
  bool watch_gpus = false;          ///< For `dtest qualify`.
  std::vector<std::string> varied;  ///< The variables of --env-matrix.

  /// Every option that was given anywhere, as typed, for comparing between ranks.
  std::map<std::string, std::string> given;
};

/// The command line overrides DTEST_* variables, which override the --config file. `variables` holds
/// NAME=value entries. Throws UsageError.
Options parse_options(const Arguments& arguments, const Arguments& variables,
                      const Syntax& syntax = test_run_syntax());

/// One option of a command line with its value, or one word that is none of the known options.
struct Token {
  std::string name;  ///< Empty for such a word.
  std::optional<std::string> value;
  Arguments words;  ///< As they were typed.
};

/// Finds `specs` among arguments that are meant for another parser too. Names may have one dash, as -np has,
/// and the value of an option whose argument is in brackets is optional. Throws UsageError.
std::vector<Token> scan_options(const std::vector<OptionSpec>& specs, const Arguments& arguments);

std::string options_help(const Sections& sections);

/// The options with these effects that are not at their default, each after a space and quoted for a shell.
std::string spell_options(const Options& options, std::initializer_list<Effect> effects);

}  // namespace dtest
