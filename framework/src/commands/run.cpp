#include <array>
#include <optional>
#include <thread>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "backend/mpi/lifetime.hpp"
#include "commands/commands.hpp"
#include "control/advice.hpp"
#include "control/open_files.hpp"
#include "control/traps.hpp"
#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "runner/job.hpp"
#include "runner/meeting.hpp"

namespace dtest {
namespace {

Invocation read_invocation(const std::string& program, Arguments arguments) {
  Invocation invocation{program, detect_launcher()};
  try {
    const Command* command = invocation.command = take_job_command(arguments);
    Options& options = invocation.options = parse_options(arguments, environment_entries(), command);
    if (command != nullptr && !options.help) invocation.programme = command->prepare(options);
  } catch (const UsageError& error) {
    invocation.error = error.what();
  }
  return invocation;
}

/// Another MPI's launcher starts N jobs of one rank each, which would all pass.
bool is_wrong_launcher(const Launcher& launcher) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size > 1 || launcher.size <= 1) return false;
  if (launcher.rank == 0) {
    print_problem(fmt::format("the launcher started {} ranks ({}={}), but MPI sees a job of 1.\n{}\n{}",
                              launcher.size, launcher.size_variable, launcher.size,
                              launcher_advice(launcher, mpi_library().description), see_doctor));
  } else {
    std::this_thread::sleep_for(
        std::chrono::seconds(1));  // The first failure ends the job, so let rank 0 speak.
  }
  return true;
}

/// MPI's own exit code would be 1, which means that a case failed.
int explain_failed_init() {
  const Launcher launcher = detect_launcher();
  if (launcher.rank == 0) {
    print_problem(fmt::format("MPI_Init failed, and MPI's own message is above.\n{}\n{}",
                              launcher_advice(launcher, mpi_library().description), see_doctor));
  } else {
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return exit_code::usage;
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
        ->cut_short({.status = Status::failed, .failures = {failure}}, "start-up", Run::State::cut_short);
  } catch (const UsageError& error) {
    print_problem(error.what());
  }
}

}  // namespace

const Command* take_job_command(Arguments& arguments) {
  if (arguments.empty() || arguments.front().starts_with('-')) return nullptr;
  constexpr auto names =
      std::to_array<std::string_view>({"run", "bench", "locate", "launch", "report", "compare", "doctor"});
  const std::string word = arguments.front();
  const std::string_view name = names.at(parse_choice("command", word, names));
  arguments.erase(arguments.begin());
  if (name == "bench") return &bench_command();
  if (name == "locate") return &locate_command();
  if (name != "run")
    throw UsageError(fmt::format("'{}' cannot stand here; the command is dtest {}", word, name));
  return nullptr;
}

int run_command(const std::string& program, const Arguments& arguments) {
  const Invocation invocation = read_invocation(program, arguments);
  const Options& options = invocation.options;
  if (options.help || options.version) {
    if (invocation.launcher.rank == 0)
      options.help ? print_help(program, invocation.command) : print_version();
    return exit_code::passed;
  }

  raise_open_file_limit();
  Recorder recorder;
  recorder.set_rank(invocation.launcher.rank);
  recorder.begin({Stage::start_up, init_limit(invocation)}, Activity::library);
  recorder.record({"MPI_Init"});
  std::optional<Job> job;  // outlives the watchdog
  Watchdog watchdog{recorder, [&](const Failure& failure) { record_early_end(invocation, failure); }};
  traps::on_early_exit(explain_failed_init);
  start_mpi();
  traps::on_early_exit(nullptr);
  if (is_wrong_launcher(invocation.launcher)) {
    finish_mpi();
    return exit_code::usage;
  }
  watchdog.arm();

  bool refused = false;
  try {
    job.emplace(invocation, recorder, watchdog).run();
  } catch (const Refused&) {
    refused = true;
  } catch (const std::exception& error) {
    watchdog.fail(Fault::Cause::error, error.what());
  }
  recorder.record({"MPI_Finalize"});
  recorder.enter(Activity::library);
  traps::allow_finalize();
  finish_mpi();
  recorder.enter(Activity::gate);
  const int code = watchdog.finish([&] { return refused ? exit_code::usage : job->report(); });
  if (options.timeout > 0) traps::limit_exit(options.timeout + 2, invocation.launcher.rank);
  return refused ? exit_code::usage : code;
}

}  // namespace dtest
