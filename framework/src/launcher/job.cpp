#include "launcher/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/mpi/library.hpp"
#include "job/rerun.hpp"
#include "launcher/restart_policy.hpp"
#include "os/redirect.hpp"
#include "os/scratch_folder.hpp"
#include "report/console.hpp"
#include "report/github.hpp"
#include "report/journal.hpp"
#include "report/run_log.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/write_all.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

/// How long past the timeout a launcher may stay once the reports are written.
constexpr double lingering_seconds = 8;

class Launch {
 public:
  Launch(JobSpec request, const Options& options, Supervisor& supervisor, std::function<void()> tick)
      : request_(std::move(request)),
        command_(request_.command->name),
        folder_(options.results),
        color_(use_color(options.color, true)),
        resume_(options.resume),
        reruns_in_place_(reruns_in_place(options)),
        policy_(request_.max_restarts, options.fail_fast),
        timeout_(options.timeout),
        supervisor_(supervisor),
        tick_(std::move(tick)) {
    Arguments& arguments = request_.arguments;

    arguments.insert(arguments.end(), {"--launched-as", launch_again(request_)});
    if (!request_.nccl_libs.empty())
      arguments.insert(arguments.end(), {"--nccl-from", fs::absolute(request_.nccl_libs.front())});
    if (!request_.varied.empty())
      arguments.insert(arguments.end(), {"--varied", fmt::format("{}", fmt::join(request_.varied, ","))});
    if (options.color == Color::automatic && !options.given.contains("color") && color_)
      arguments.emplace_back("--color=always");
    if (options.list) return;
    if (folder_.empty()) {
      folder_ = scratch_.emplace().path();
      arguments.insert(arguments.end(), {"--results", folder_, "--scratch-results"});
    }
    static_cast<void>(ResultsFolder{folder_, command_});  // Refuses a bad folder before anything starts.
  }

  int start(bool quiet = true) {
    // Open MPI 4's mpirun can deadlock after ranks have died inside MPI_Finalize.
    using Clock = std::chrono::steady_clock;
    const auto before = journal_stamp();
    auto last_at_work = Clock::now();
    return supervisor_.run(job_words(request_, quiet), [&] {
      if (tick_) tick_();
      std::error_code ignored;
      // mpirun also waits for a host that is cut off. If that is rank 0's, another rank reports the loss.
      const bool reported =
          journal_stamp() != before && (fs::exists(fs::path{folder_} / "junit.xml", ignored) ||
                                        fs::exists(fs::path{folder_} / lost_root_name, ignored));
      if (!reported) last_at_work = Clock::now();
      return timeout_ > 0 &&
             Clock::now() - last_at_work > std::chrono::duration<double>(timeout_ + lingering_seconds);
    });
  }

  int run_to_the_end() {
    while (true) {
      const auto before = journal_stamp();
      const int code = start_or_record();
      if (journal_stamp() == before) return explain_silence(code);
      if (const auto verdict = review(code)) return *verdict;
      if (!std::exchange(resume_, true)) request_.arguments.emplace_back("--resume");
    }
  }

  /// As the last attempt left it. Nothing if none wrote to the journal, which may then be an earlier run's.
  [[nodiscard]] const std::optional<Run>& run() const { return run_; }

 private:
  [[nodiscard]] std::pair<fs::file_time_type, std::uintmax_t> journal_stamp() const {
    std::error_code ignored;
    const fs::path journal = fs::path{folder_} / journal_name;
    return {fs::last_write_time(journal, ignored), fs::file_size(journal, ignored)};
  }

  /// Without this, an earlier run's reports would stand for a job that wrote nothing.
  void record_no_start(const std::string& why, bool interrupted) {
    RunLog{{.folder = folder_,
            .command = command_,
            .is_launched = true,
            .reads_earlier = resume_ || reruns_in_place_}}
        .refuse(why, interrupted);
  }

  int start_or_record() {
    try {
      return start();
    } catch (const UsageError& error) {
      record_no_start(error.what(), false);
      throw;
    }
  }

  /// Starts a job that only prints its version, which nobody sees.
  bool can_start(bool quiet) {
    const Redirect hidden{STDOUT_FILENO};
    request_.arguments = {"--version"};
    const int code = start(quiet);
    if (code != exit_code::passed) write_all(STDERR_FILENO, hidden.text());
    return code == exit_code::passed;
  }

  /// The job wrote nothing. With codes 2 and 3 it has said why.
  int explain_silence(int code) {
    if (code == exit_code::cut_short || supervisor_.was_interrupted()) {
      record_no_start("the job was cut short before it had a plan", true);
      return exit_code::cut_short;
    }
    const bool only_lists = request_.arguments.end() != std::ranges::find(request_.arguments, "--list");
    if (code == exit_code::passed && only_lists) return code;
    // A launcher can give this code too. That matters where an earlier pass would stand for this run.
    if (code == exit_code::usage && (!has_passed(folder_) || can_start(true))) return code;
    if (run_) {
      print_problem(fmt::format("giving up: {} could not start the job again, and ended with exit code {}",
                                request_.launcher, code));
      return exit_code::cut_short;
    }
    const bool was_quiet =
        std::ranges::count(launcher_words(request_, mpi_library(), {}, true), "--quiet") > 0;
    if (code != exit_code::passed && was_quiet) can_start(false);  // for the launcher's own account
    const std::string why = fmt::format(
        "{} ended with exit code {}, and rank 0 wrote no journal to {}.\nEither the job did not start, "
        "or rank 0's host does not share that folder.",
        request_.launcher, code, folder_);
    print_problem(why);
    record_no_start(why, false);
    return exit_code::usage;
  }

  /// Rank 0 can outlive a launcher that was killed.
  [[nodiscard]] std::unique_ptr<ResultsFolder> claim_folder() const {
    for (int tries = 0; tries < 50; ++tries) {
      try {
        return std::make_unique<ResultsFolder>(folder_);
      } catch (const UsageError&) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      }
    }
    return std::make_unique<ResultsFolder>(folder_);
  }

  /// The exit code, or nothing if the job is to start again.
  std::optional<int> review(int code) {
    const auto folder = claim_folder();
    const auto before = journal_stamp();
    Run& run = run_.emplace(folder->recover());
    const bool recovered = journal_stamp() != before;
    const std::size_t done = run.next_case();
    const bool has_reports = fs::exists(folder->path() / "junit.xml");
    if (!has_reports || recovered) {
      folder->write_reports(run);
      const bool in_incident = !run.incidents.empty() && run.incidents.size() > incidents_;
      // Rank 0 shows its last failure only after the reports, even if it has ended the journal.
      Console{color_}.replay(run, scratch_ ? "" : folder_, !in_incident && done > 0 ? done - 1 : done,
                             incidents_);
    }
    incidents_ = run.incidents.size();

    const RestartPolicy::Decision decision = policy_.decide(run, code, supervisor_.was_interrupted());
    if (!decision.why.empty()) print_problem(decision.why);
    switch (decision.action) {
      case RestartPolicy::Decision::Action::exit: return decision.code;
      case RestartPolicy::Decision::Action::restart: return std::nullopt;
      case RestartPolicy::Decision::Action::complete: return conclude(*folder, run, Run::State::complete);
      case RestartPolicy::Decision::Action::fail_late: break;
    }
    const Failure failure{.kind = Kind::crash,
                          .site = "exit",
                          .message = fmt::format("the run passed, but then {} ended with exit code {}",
                                                 request_.launcher, code),
                          .rerun = rerun_line(run.info, "")};
    folder->append(journal::incident(
        run.incidents.emplace_back(Incident{"exit", {.status = Status::failed, .failures = {failure}}})));
    return conclude(*folder, run, Run::State::cut_short);
  }

  int conclude(const ResultsFolder& folder, Run& run, Run::State state) const {
    run.state = state;
    folder.append(journal::ended(run));
    folder.write_reports(run);
    Console{color_}.replay(run, scratch_ ? "" : folder_, run.cases.size(), incidents_);
    return exit_code_of(run);
  }

  JobSpec request_;
  std::string command_;
  std::string folder_;
  std::optional<ScratchFolder> scratch_;
  bool color_;
  bool resume_;
  bool reruns_in_place_;
  RestartPolicy policy_;
  double timeout_;
  Supervisor& supervisor_;
  std::function<void()> tick_;
  std::optional<Run> run_;

  std::size_t incidents_ = 0;
};

}  // namespace

int launch_job(JobSpec request, const Options& options, Supervisor& supervisor, std::function<void()> tick) {
  Launch launch{std::move(request), options, supervisor, std::move(tick)};
  if (options.list) return launch.start() == exit_code::passed ? exit_code::passed : exit_code::usage;
  const int code = launch.run_to_the_end();
  if (launch.run() && reports_to_github(options.github)) report_to_github(*launch.run(), code);
  return code;
}

}  // namespace dtest
