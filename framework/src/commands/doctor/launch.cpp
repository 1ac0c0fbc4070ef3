// `dtest launch doctor` starts its job once, under a deadline, and explains an exit code that doctor never
// gives.
#include <chrono>

#include <fmt/format.h>

#include "commands/doctor/command.hpp"
#include "core/result.hpp"
#include "launcher/job_spec.hpp"
#include "os/supervisor.hpp"
#include "util/errors.hpp"

namespace dtest::doctor {

int launch_doctor(const JobSpec& request, const Options& options) {
  using Clock = std::chrono::steady_clock;
  if (!request.matrix.empty())
    throw UsageError("doctor checks one environment; leave out --env-matrix, and set its variables");
  if (request.rounds || request.nccl_libs.size() > 1)
    throw UsageError("--rounds and a second --nccl-lib are for `launch bench`");
  const ScopedEnvironment library{library_environment(request)};
  // Past all of doctor's own deadlines. srun may have to wait in the queue.
  const double step = options.given.contains("timeout") ? options.timeout : default_timeout;
  const double limit = file_name(request.launcher) == "srun" || step == 0 ? 0 : 6 * step + 8;
  Supervisor supervisor;
  bool overdue = false;
  const auto run = [&](const Arguments& arguments, bool quiet) {
    const auto deadline = Clock::now() + std::chrono::duration<double>(limit);
    JobSpec job = request;
    job.arguments = arguments;
    return supervisor.run(job_words(job, quiet),
                          [&] { return overdue = limit > 0 && Clock::now() > deadline; });
  };
  const int code = run(request.arguments, true);
  if (supervisor.was_interrupted()) return exit_code::cut_short;
  if (code == exit_code::passed || code == exit_code::usage || code == exit_code::cut_short) return code;
  const bool hung = overdue;
  if (!hung) run({"--version"}, false);  // Not quiet, so that the launcher prints why it fails.
  print_problem(fmt::format(
      "{} {}.\nCheck that it can run hostname on every host, and that each has this program.",
      request.launcher,
      hung ? fmt::format("did not end in {} s", limit) : fmt::format("ended with exit code {}", code)));
  return hung ? exit_code::cut_short : exit_code::usage;
}

}  // namespace dtest::doctor
