#include "commands/launch_once.hpp"

#include <chrono>
#include <filesystem>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "commands/doctor.hpp"
#include "commands/subprocess.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "runner/options.hpp"

namespace dtest {
namespace {

Arguments words_for(const LaunchRequest& request, const Arguments& arguments, bool quiet) {
  Arguments words = launcher_words(request, mpi_library(), environment_entries(), quiet);
  words.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

}  // namespace

int launch_once(const LaunchRequest& request) {
  Supervisor supervisor;
  const int code = supervisor.run(words_for(request, request.test_arguments, false), [] { return false; });
  return supervisor.was_interrupted() ? exit_code::cut_short : code;
}

int launch_doctor(const LaunchRequest& request) {
  using Clock = std::chrono::steady_clock;
  const Options options = parse_options({request.test_arguments.begin() + 1, request.test_arguments.end()},
                                        environment_entries());
  // Past all of doctor's own deadlines. srun may have to wait in the queue.
  const double step = options.given.contains("timeout") ? options.timeout : doctor::default_timeout;
  const double limit = file_name(request.launcher) == "srun" || step == 0 ? 0 : 6 * step + 8;
  Supervisor supervisor;
  bool overdue = false;
  const auto run = [&](const Arguments& arguments, bool quiet) {
    const auto deadline = Clock::now() + std::chrono::duration<double>(limit);
    return supervisor.run(words_for(request, arguments, quiet),
                          [&] { return overdue = limit > 0 && Clock::now() > deadline; });
  };
  const int code = run(request.test_arguments, true);
  if (supervisor.was_interrupted()) return exit_code::cut_short;
  if (code == exit_code::passed || code == exit_code::usage || code == exit_code::cut_short) return code;
  const bool hung = overdue;
  if (!hung) run({"--version"}, false);  // for the launcher's own account
  print_problem(fmt::format(
      "{} {}.\nCheck that it can run hostname on every host, and that each has this program.",
      request.launcher,
      hung ? fmt::format("did not end in {} s", limit) : fmt::format("ended with exit code {}", code)));
  return hung ? exit_code::cut_short : exit_code::usage;
}

}  // namespace dtest
