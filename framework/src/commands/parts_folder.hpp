// The results folder of several jobs, under --env-matrix or --rounds. Each job has a folder inside it, whose
// journal is the truth. The journal and reports at the top are merged from those. Everything here throws
// UsageError.
#pragma once

#include "commands/launch_line.hpp"
#include "report/results_folder.hpp"
#include "runner/options.hpp"

namespace dtest {

class PartsFolder {
 public:
  /// `kind` is the option that makes the jobs, and names their folder. It refuses a folder in which `count`
  /// jobs of `command` would meet something in their way, and changes nothing in it.
  PartsFolder(std::filesystem::path path, const std::string& kind, const std::string& command,
              std::size_t count);

  /// `plan` is a digest of all that decides what runs. Unless it resumes that plan, it sets the earlier run
  /// aside.
  void open(std::string plan, bool resume);
  /// Whether it has resumed a run with no case left.
  [[nodiscard]] bool is_finished() const { return is_finished_; }
  /// Refuses to resume such a run.
  [[noreturn]] void refuse_finished() const;

  /// Creates it if need be. Jobs are counted from 0.
  [[nodiscard]] std::filesystem::path folder_of(std::size_t index) const;

  /// The job's run, or an open and empty one if it has no journal.
  [[nodiscard]] Run collect(std::size_t index) const;

  /// Replaces the journal and the reports.
  void publish(Run& whole);

 private:
  std::filesystem::path path_;
  std::filesystem::path parts_;
  std::string plan_;
  std::string command_;
  ResultsFolder top_;
  bool is_finished_ = false;
};

/// A job that has not begun has no journal to refuse other options, so the whole has a digest too.
std::string plan_of(const std::string& kind, const LaunchRequest& request, const Options& options);

}  // namespace dtest
