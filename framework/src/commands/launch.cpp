#include <optional>
#include <utility>

#include <fmt/format.h>

#include "backend/mpi/lifetime.hpp"
#include "bench/baseline.hpp"
#include "commands/launch_job.hpp"
#include "commands/launch_matrix.hpp"
#include "commands/launch_once.hpp"
#include "commands/launch_rounds.hpp"
#include "commands/scratch_folder.hpp"
#include "core/errors.hpp"
#include "core/result.hpp"
#include "core/text.hpp"
#include "report/results_folder.hpp"
#include "runner/launcher.hpp"

namespace dtest {
namespace {

/// The ranks cannot read a pipe of this process, as from `<(...)`, so they get a copy of what it holds.
void copy_pipes(Arguments& words, std::optional<ScratchFolder>& scratch) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string option = words[at].substr(0, words[at].find('='));
    if (option != "--config" && option != "--expected-failures" && option != "--workloads") continue;
    const bool is_apart = option == words[at];
    if (is_apart && ++at == words.size()) return;
    const std::string path = words[at].substr(is_apart ? 0 : option.size() + 1);
    if (std::error_code ignored; !std::filesystem::is_fifo(path, ignored) && path != "/dev/stdin") continue;
    const std::string copy = (scratch ? *scratch : scratch.emplace()).path() + "/" + option.substr(2);
    replace_file(copy, read_file(path, most_bytes_of_settings));
    words[at].replace(words[at].size() - path.size(), path.size(), copy);
  }
}

}  // namespace

int launch_command(const std::string& program, const Arguments& arguments) {
  LaunchRequest request = parse_launch(arguments);
  Arguments own = request.test_arguments;
  const bool is_doctor = !own.empty() && own.front() == "doctor";
  const Command* command = is_doctor ? nullptr : take_job_command(own);
  const Options options = is_doctor ? Options{} : parse_options(own, environment_entries(), command);
  if (options.help || options.version) {
    options.help ? print_help(program, command) : print_version();
    return exit_code::passed;
  }
  if (request.ranks == 0) throw UsageError("launch needs the number of ranks: -np N");
  if (options.resume && options.results.empty()) throw UsageError("--resume needs --results DIR");
  if (!options.rerun_failed.empty() && !request.matrix.empty())
    throw UsageError("--rerun-failed reruns one job; leave out --env-matrix, and set its variables");
  if (!options.trace.empty() && !request.matrix.empty())
    throw UsageError("--trace holds one job; leave out --env-matrix, and set its variables");
  if (is_doctor && !request.matrix.empty())
    throw UsageError("doctor checks one environment; leave out --env-matrix, and set its variables");
  if (const Launcher outer = detect_launcher(); outer.size > 1) {
    if (outer.rank != 0) return exit_code::passed;  // Rank 0 fails the job, with one message.
    throw UsageError("launch starts the ranks itself; run it without " + outer.name);
  }
  if (mpi_is_started()) throw UsageError(started_before_main);
  std::optional<FolderLock> lock;
  if (!options.results.empty() && !options.list) lock.emplace(options.results);
  std::optional<ScratchFolder> copies;
  copy_pipes(request.test_arguments, copies);
  const bool is_bench = command == &bench_command();
  if (is_bench && request.matrix.empty() && !options.list) return launch_rounds(program, request, options);
  if (!options.list && (request.rounds || request.nccl_libs.size() > 1 || options.own.contains("baseline")))
    throw UsageError(
        "--rounds, --baseline and a second --nccl-lib are for `launch bench`, without --env-matrix");
  if (is_bench && !options.list)
    static_cast<void>(bench::Baseline{options, false});  // refuses --alpha and its like
  const ScopedEnvironment library{request.nccl_libs.empty() ? Combination{}
                                                            : with_nccl_in(request.nccl_libs.front())};

  if (is_doctor) return launch_doctor(request);
  if (!request.matrix.empty()) return launch_matrix(program, request, options);
  Supervisor supervisor;
  return launch_job(program, std::move(request), options, supervisor);
}

}  // namespace dtest
