#include "commands/launch_part.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include "backend/mpi/library.hpp"
#include "commands/launcher_secrets.hpp"
#include "commands/redirect.hpp"
#include "commands/scratch_folder.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "report/results_folder.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds progress_interval{30};

void print_progress(const fs::path& folder) {
  try {
    const Run run = ResultsFolder::read(folder);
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
  const auto journal_bytes = [&] { return fs::file_size(fs::path{folder} / journal_name); };
  const auto resumed_bytes = options.resume && ResultsFolder::has_journal(folder) ? journal_bytes() : 0;
  int code = exit_code::usage;
  try {
    code = launch_job(program, request, options, supervisor, tick);
  } catch (const UsageError& error) {
    print_problem(error.what());
  }
  std::string said = err.text();
  // A launcher may quote the argument that it refuses, and this text goes into reports.
  for (const std::string& secret : without_secrets(request.launcher_arguments, {}).secrets)
    boost::replace_all(said, secret, "(withheld)");
  if (code == exit_code::usage && resumed_bytes > 0 && resumed_bytes == journal_bytes())
    throw ResumeRefused(std::string{trimmed(boost::replace_first_copy(said, "dtest: ", ""))});
  return {code, said};
}

std::optional<int> rehearse(const std::string& program, const LaunchRequest& request,
                            const Combination& combination, Options options, const char* flag,
                            Supervisor& supervisor) {
  const ScratchFolder scratch;
  const ScopedEnvironment environment{combination};
  LaunchRequest rehearsal = narrow_to(request, combination, scratch.path(), mpi_library());
  rehearsal.test_arguments.emplace_back(flag);
  const auto [code, said] = launch_part(program, rehearsal, std::move(options), scratch.path(), supervisor);
  if (supervisor.was_interrupted()) return exit_code::cut_short;
  // Any other trouble is a result, and the run is going to meet and record it.
  const bool is_own_refusal = code == exit_code::usage && said.find("dtest: ") != std::string::npos;
  if (!is_own_refusal || ResultsFolder::has_journal(scratch.path())) return std::nullopt;
  std::fwrite(said.data(), 1, said.size(), stderr);
  return code;
}

}  // namespace dtest
