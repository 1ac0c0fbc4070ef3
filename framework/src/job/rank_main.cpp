#include "job/rank_main.hpp"

#include <optional>
#include <thread>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "backend/mpi/lifetime.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "doctest/bridge.hpp"
#include "job/job.hpp"
#include "job/program.hpp"
#include "job/start_up_step.hpp"
#include "os/open_files.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "watchdog/traps.hpp"

namespace dtest {
namespace {

Invocation read_invocation(const CommandLine& line) {
  Invocation invocation{.line = line, .launcher = detect_launcher(), .error = line.error};
  if (!line.error.empty()) return invocation;
  try {
    Options& options = invocation.options =
        parse_options(line.arguments, environment_entries(), line.command->syntax);
    if (line.command->prepare != nullptr && !options.help)
      invocation.job_command = line.command->prepare(options);
  } catch (const UsageError& error) {
    invocation.error = error.what();
  }
  return invocation;
}

/// For a fault that every rank meets before they can talk. Returns the exit code.
int refuse_start(const Invocation& invocation, const std::string& why) {
  if (invocation.launcher.rank == 0) {
    print_problem(why);
    record_setup_fault(invocation, why);
  } else {
    std::this_thread::sleep_for(
        std::chrono::seconds(1));  // The first failure ends the job, so let rank 0 speak.
  }
  return exit_code::usage;
}

std::string with_launcher_advice(const std::string& fault, const Launcher& launcher) {
  return fmt::format("{}\n{}\n{}", fault, launcher_advice(launcher, mpi_library().description), see_doctor);
}

/// Another MPI's launcher starts N jobs of one rank each, which would all pass.
bool is_wrong_launcher(const Launcher& launcher) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size == 1 && launcher.size > 1;
}

/// MPI_Init takes longer with every rank on the host, before any of them can be heard from.
double init_limit(const Invocation& invocation) {
  const double timeout = invocation.options.timeout;
  return timeout > 0 ? timeout + 0.25 * invocation.launcher.local_size : 0;
}

/// Before there is a coordinator. Without this, an earlier run's reports would stand for this one.
void record_early_end(const Invocation& invocation, const Failure& failure) {
  if (invocation.launcher.rank != 0 || invocation.options.results.empty()) return;
  try {
    make_log(invocation)
        ->cut_short({.status = Status::failed, .failures = {failure}}, "start-up",
                    failure.kind == Kind::exception ? Run::State::setup_failed : Run::State::cut_short);
  } catch (const UsageError& error) {
    print_problem(error.what());
  }
}

}  // namespace

int rank_main(const CommandLine& line) {
  const Invocation invocation = read_invocation(line);
  if (answer_help(line, *line.command, invocation.options, invocation.launcher.rank == 0))
    return exit_code::passed;

  // This call makes GoogleTest's state before the traps' exit handlers, so that it outlives them.
  collect_googletest_strays();
  traps::on_child_exit(collect_googletest_strays);
  raise_open_file_limit();
  Recorder recorder;
  recorder.set_rank(invocation.launcher.rank);
  recorder.begin({Stage::start_up, init_limit(invocation)}, Activity::library);
  recorder.record({"MPI_Init"});
  std::optional<Job> job;  // outlives the watchdog
  Watchdog watchdog{recorder, [&](const Failure& failure) { record_early_end(invocation, failure); }};
  if (mpi_is_started()) return refuse_start(invocation, started_before_main);
  // MPI's own exit code would be 1, which means that a case failed.
  const std::function<int()> explain_failed_init = [&] {
    return refuse_start(invocation, with_launcher_advice("MPI_Init failed, and MPI's own message is above.",
                                                         invocation.launcher));
  };
  traps::on_early_exit(&explain_failed_init);
  start_mpi(wants_thread_multiple());
  traps::on_early_exit(nullptr);
  if (const Launcher& launcher = invocation.launcher; is_wrong_launcher(launcher)) {
    const int code = refuse_start(
        invocation,
        with_launcher_advice(fmt::format("the launcher started {} ranks ({}={}), but MPI sees a job of 1.",
                                         launcher.size, launcher.size_variable, launcher.size),
                             launcher));
    finish_mpi();
    return code;
  }
  watchdog.arm();

  std::optional<Refused> refusal;
  try {
    recorder.record({"finding the ranks of each host"});
    job.emplace(invocation, recorder, watchdog).run();
  } catch (const Refused& refused) {
    refusal = refused;
  } catch (const std::exception& error) {
    watchdog.fail(Fault::Cause::error, error.what());
  }
  // Without a coordinator, nothing keeps the other ranks from ending the job once MPI has let them go.
  if (refusal) job->report_refusal(*refusal);
  recorder.record({"MPI_Finalize"});
  recorder.enter(Activity::library);
  traps::allow_finalize();
  finish_mpi();
  recorder.record({"exit handlers and static destructors"});
  recorder.enter(Activity::test);
  traps::exit_through_handlers([&] {
    recorder.enter(Activity::gate);
    const int code = watchdog.finish(
        [&](const std::vector<Failure>& strays) { return refusal ? exit_code::usage : job->report(strays); });
    if ((refusal || code == exit_code::usage) && line.command->on_refusal != nullptr)
      line.command->on_refusal(line.program);
    return refusal ? exit_code::usage : code;
  });
}

}  // namespace dtest
