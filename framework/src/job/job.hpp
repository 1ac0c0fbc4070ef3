// One rank's way through a run, from just after MPI_Init to just before MPI_Finalize.
#pragma once

#include "backend/library_checks.hpp"
#include "backend/variables.hpp"
#include "cli/command.hpp"
#include "core/json.hpp"
#include "hardware/gpu_watch.hpp"
#include "job/job_command.hpp"
#include "job/launch_environment.hpp"
#include "job/placement.hpp"
#include "job/run_info.hpp"
#include "plan/expected_failures.hpp"
#include "preflight/facts.hpp"
#include "report/run_log.hpp"
#include "world/case_context.hpp"

namespace dtest {

class ForcedChoices;
class Trace;
struct Refused;

struct Invocation {
  CommandLine line;
  Launcher launcher;
  Options options;
  std::shared_ptr<JobCommand> job_command;  ///< Null for a run of tests.
  std::string error;                        ///< Why the options could not be read.
};

/// Absolute, as a test may change the working directory.
std::string results_path(const Options& options);

/// Rank 0's. Throws UsageError if the results folder cannot be used.
std::unique_ptr<RunLog> make_log(const Invocation& invocation);

/// On rank 0: makes the reports say that set-up failed. Without a `log`, it makes one.
void record_setup_fault(const Invocation& invocation, const std::string& why, RunLog* log = nullptr);

/// It must outlive `Watchdog::finish`, as the watchdog writes to its log.
class Job {
 public:
  Job(const Invocation& invocation, Recorder& recorder, Watchdog& watchdog);

  /// Throws Refused on every rank if the job cannot run.
  void run();

  /// On rank 0: writes the reports and returns the exit code.
  [[nodiscard]] int report(const std::vector<Failure>& strays) const;
  /// In its place, where the reason is a fault of the set-up.
  void report_refusal(const Refused& refusal) const;

 private:
  void connect_watchdogs();
  void find_devices();
  std::size_t agree_on_plan();
  /// On rank 0: the failed cases that ended an earlier attempt.
  [[nodiscard]] std::vector<std::size_t> fatal_cases() const;
  void set_up();
  /// On rank 0, from each rank's contribution to the plan.
  void warn_of_set_up(const std::vector<Json>& contributions);
  void execute(std::size_t first_case);
  void watch_gpu();
  void collect_gpu_events();
  /// On rank 0, once every case has a result: fails the run for what was asked for and did not run.
  void require_all_tested(const ForcedChoices& forced) const;
  [[nodiscard]] Watchdog::ReportSink report_sink();
  [[nodiscard]] Scope scope() const;
  [[nodiscard]] LibraryRequest library_request() const;
  [[nodiscard]] RunInfo describe_run() const;
  void begin_step(double extra_seconds = 0) const;

  const Invocation& invocation_;
  Options options_;  ///< With what --rerun-failed has carried over.
  Recorder& recorder_;
  Watchdog& watchdog_;
  Peers peers_;
  Variables users_settings_ = nccl_settings(recorded_variables());  ///< Before a backend adds its own.
  std::unique_ptr<RunLog> log_;
  const BackendEntry* entry_ = nullptr;
  ExpectedFailures expected_;  ///< On rank 0.
  BackendSetup setup_;
  Placement placement_;                  ///< On rank 0.
  std::vector<preflight::Facts> facts_;  ///< On rank 0, of the ranks that are not idle.
  PathLog paths_;
  std::vector<int> active_;
  std::vector<int>
      host_of_;  ///< For each of those ranks. Hosts count from 0, in the order of their first ranks.
  int device_ = 0;
  int host_gpus_ = 0;
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<Backend> backend_;
  std::vector<Test> tests_;
  std::vector<Case> plan_;
  std::shared_ptr<Trace> trace_;
  std::optional<hardware::GpuWatch> gpu_watch_;
};

}  // namespace dtest
