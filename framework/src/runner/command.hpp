// What sets apart a command that runs as a job, such as bench, from a run of the program's tests.
#pragma once

#include <memory>
#include <optional>

#include "runner/plan.hpp"

namespace dtest {

class Presenter;
class RunLog;
class Runtime;
struct Conclusion;
struct Options;
struct RunInfo;

/// Each rank has one. Methods may throw UsageError.
class Programme {
 public:
  Programme() = default;
  Programme(const Programme&) = delete;
  Programme& operator=(const Programme&) = delete;
  virtual ~Programme() = default;

  /// They take the place of the program's own.
  [[nodiscard]] virtual std::vector<Test> tests(const Scope& scope) = 0;
  /// Whether the library's reporting of paths must stay out of its timed loops.
  [[nodiscard]] virtual bool times_calls() const { return false; }
  /// Before anything runs, on each rank that has a device.
  virtual void check(const std::vector<Case>& /*plan*/, const Runtime& /*runtime*/) {}

  // The rest is for rank 0.
  /// Adds its settings, and to `info.rerun` the options that a case's id does not stand for.
  virtual void describe(RunInfo& /*info*/) const {}
  /// Called before the results folder is touched.
  [[nodiscard]] virtual std::shared_ptr<Presenter> presenter(bool color) = 0;
  /// Before the first case. After --resume, `log` holds what the earlier attempts found.
  virtual void opened(RunLog& /*log*/) {}
  /// After the last case and before the reports, unless the run was cut short.
  virtual void conclude(RunLog& /*log*/) {}
  /// In its place, on the watchdog's thread and at any time. It may amend the failures.
  virtual void cut_short(RunLog& /*log*/, Conclusion& /*conclusion*/) {}
};

struct CommandOption {
  const char* name;
  char letter;             ///< 0 for none.
  const char* argument;    ///< Null for a switch.
  const char* help;        ///< Null to leave it out of --help.
  bool is_common = false;  ///< Whether it only gives a letter to one of the options of every command.
};

struct Command {
  std::string name;
  std::string usage;  ///< For --help, before the options.
  /// Their values go to `Options::own`. One with the name of a common option replaces that.
  std::vector<CommandOption> options;
  std::vector<std::string_view> refused;  ///< The common options that mean nothing here.
  /// Reads `options.own`, and may change the rest. Throws UsageError.
  std::function<std::shared_ptr<Programme>(Options& options)> prepare;
};

}  // namespace dtest
