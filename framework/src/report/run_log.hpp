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
    std::string trace;  ///< An absolute path, or empty.
    std::string command = "run";
    bool is_launched = false;  ///< Whether `launch` holds the folder's lock.
    bool is_part = false;  ///< Whether it is one job of several, and so may be resumed when it is finished.
    /// Whether it needs the run in the folder, which then outlasts a failed start.
    bool reads_earlier = false;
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

  /// As `close`, for a run that ends in `outcome`: of the case in progress, or else of `stage`. Any later
  /// call of another method blocks for good.
  int cut_short(Outcome outcome, const std::string& stage, Run::State state,
                std::optional<Incident> besides = {});

  /// Makes the reports say that set-up failed or was ended from outside, and prints nothing.
  void refuse(const std::string& why, bool interrupted = false);

 private:
  /// For a run that ends before it has a plan. Without this, an earlier run's reports would stand for it.
  void open_without_plan();
  void require_resumable(const Run& earlier, const RunInfo& now) const;
  void append(const std::string& lines) const;
  void record(std::size_t index, Outcome outcome, const std::optional<std::string>& repeats = {});
  void record(Incident incident);
  int conclude(Run::State state);

  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  Settings settings_;
  std::optional<FolderLock> lock_;
  std::unique_ptr<ResultsFolder> folder_;
  Run run_;
  bool opened_ = false;
  double earlier_seconds_ = 0;
  Clock::time_point began_ = Clock::now();
  Clock::time_point case_began_ = began_;
  std::optional<std::size_t> current_;
  std::vector<Failure> noted_;
  std::vector<std::size_t> stray_writes_;  ///< The cases in which this attempt wrote outside a buffer.
};

}  // namespace dtest
