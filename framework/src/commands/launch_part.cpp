#include "commands/launch_part.hpp"

#include <unistd.h>

#include <chrono>

#include <fmt/format.h>

#include "commands/redirect.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "report/files.hpp"
#include "report/journal.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds progress_interval{30};

void print_progress(const fs::path& folder) {
  try {
    const Run run = journal::replay(read_file(folder / "journal.jsonl")).run;
    print_lines(fmt::format("  ... {} of {} done, {} failed", run.next_case(),
                            counted(run.cases.size(), "case"), Tally{run}[Status::failed]));
  } catch (const UsageError&) {
    // ignored: the job is still starting
  }
}

}  // namespace

std::pair<int, std::string> launch_part(const std::string& program, const LaunchRequest& request,
                                        Options options, const std::string& folder, Supervisor& supervisor) {
  using Clock = std::chrono::steady_clock;
  options.results = folder;
  options.github = false;
  const Redirect out{STDOUT_FILENO, fs::path{folder} / "stdout.log"};
  const Redirect err{STDERR_FILENO, fs::path{folder} / "stderr.log"};
  auto last_progress = Clock::now();
  const auto tick = [&] {
    if (Clock::now() - last_progress < progress_interval) return;
    last_progress = Clock::now();
    out.bypass([&] { print_progress(folder); });
  };
  int code = exit_code::usage;
  try {
    code = launch_job(program, request, options, supervisor, tick);
  } catch (const UsageError& error) {
    print_problem(error.what());
  }
  return {code, err.text()};
}

}  // namespace dtest
