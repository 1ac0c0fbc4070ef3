// Rank 0's record of the run in progress: each event goes to the journal at once, and then to the console.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "report/console.hpp"
#include "report/results_folder.hpp"

namespace dtest {

/// The main thread reports cases, and the watchdog's thread ends a run that cannot go on. A method throws
/// UsageError when the folder cannot be written.
class RunLog {
 public:
  struct Settings {
    std::string folder;  ///< Empty for none.
    bool resume = false;
    std::shared_ptr<Presenter> presenter;
    bool name_folder = true;  ///< Whether the console says where the reports are.
    bool github = false;
    bool keep_until_open = false;  ///< Whether the earlier run outlasts a failure of start-up.
  };

  /// Claims the folder, but changes nothing in it.
  explicit RunLog(Settings settings);

  /// `planned` has no outcomes. Returns the first case to run, which is not 0 when it resumes.
  std::size_t open(Run planned);

  void start(std::size_t index);
  /// A failure of the stage in progress, which `cut_short` adds to its own unless `provisional`.
  void note(Failure failure, bool provisional);
  /// `repeats` is as for `rerun_line`.
  void finish(std::size_t index, Outcome outcome, const std::optional<std::string>& repeats = {});

  /// For the main thread, between its other calls.
  [[nodiscard]] const Run& run() const { return run_; }
  void set_section(const std::string& name, std::string json);
  /// A failure that belongs to no case. It fails the run, which goes on.
  void add_incident(Incident incident);

  /// Writes the reports and the verdict. Returns the exit code; never throws.
  int close();

  /// The same for a run that ends in `outcome`: of the case in progress, or else of `stage`. Any later call
  /// of another method blocks for good.
  int cut_short(Outcome outcome, const std::string& stage, Run::State state);

 private:
  void append(const std::string& lines) const;
  void record(std::size_t index, Outcome outcome, const std::optional<std::string>& repeats = {});
  void record(Incident incident);
  int conclude(Run::State state);

  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  Settings settings_;
  std::unique_ptr<ResultsFolder> folder_;
  Run run_;
  bool opened_ = false;
  double earlier_seconds_ = 0;
  Clock::time_point began_ = Clock::now();
  Clock::time_point case_began_ = began_;
  std::optional<std::size_t> current_;
  std::vector<Failure> noted_;
};

}  // namespace dtest
