// A command of the program. commands/table.cpp lists them all.
#pragma once

#include <memory>
#include <span>

#include "cli/options.hpp"

namespace dtest {

class JobCommand;
struct Command;
struct JobSpec;
struct Run;

using Commands = std::span<const Command>;

struct CommandLine {
  std::string program;
  Commands all;
  const Command* command = nullptr;
  Arguments arguments;      ///< Without the command's name.
  bool is_implied = false;  ///< The program's own name chose the command.
  std::string error;        ///< Why no command could be chosen. The ranks of a test run report it once.
};

/// Texts may hold {0}, which stands for the program's name. Each function may throw UsageError, and all but
/// `main` may be null.
struct Command {
  std::string name;
  std::string
      synopsis;  ///< With `summary`, its line in the program's --help. Empty if only dtest itself starts it.
  std::string summary;
  std::string usage;     ///< What its own --help has before the options. Empty if it shows the program's.
  std::string epilogue;  ///< What its own --help has after the options.
  Syntax syntax;

  /// Returns the exit code.
  int (*main)(const CommandLine& line) = nullptr;
  /// For a command that runs as a job: reads `options.own`, and may change the rest.
  std::shared_ptr<JobCommand> (*prepare)(Options& options) = nullptr;
  /// For a command that can follow `launch`: starts its job or jobs, and returns the exit code.
  int (*launch)(const JobSpec& spec, const Options& options) = nullptr;
  /// Shows a stored run of this command, if not as a test run is shown.
  void (*show)(const Run& run, const std::string& folder, bool color, const LineSink& sink) = nullptr;
  /// Whether a program of this name is the command.
  bool (*is_program)(const std::string& program) = nullptr;
  /// On each rank, when the job ends with the exit code for bad usage.
  void (*on_refusal)(const std::string& program) = nullptr;
};

/// Takes the command's name out of `arguments`, where only options of a test run may stand before it. Without
/// a name it is the first command. Throws UsageError for a word that is no command.
const Command& take_command(Arguments& arguments, Commands all);

/// Prints what --help or --version asks for, if `speaks`. False if the options have neither.
bool answer_help(const CommandLine& line, const Command& command, const Options& options, bool speaks = true);

}  // namespace dtest
