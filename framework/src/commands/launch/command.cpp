#include <optional>

#include "backend/mpi/lifetime.hpp"
#include "core/result.hpp"
#include "job/launch_environment.hpp"
#include "launcher/job_spec.hpp"
#include "os/scratch_folder.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// The ranks cannot read a pipe of this process, as from `<(...)`, so they get a copy of what it holds.
void copy_pipes(Arguments& words, const Sections& sections, std::optional<ScratchFolder>& scratch) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string option = words[at].substr(0, words[at].find('='));
    const OptionSpec* spec = option.starts_with("--") ? find_option(sections, option.substr(2)) : nullptr;
    if (spec == nullptr || !spec->is_input) continue;
    const bool is_apart = option == words[at];
    if (is_apart && ++at == words.size()) return;
    const std::string path = words[at].substr(is_apart ? 0 : option.size() + 1);
    if (std::error_code ignored; !std::filesystem::is_fifo(path, ignored) && path != "/dev/stdin") continue;
    const std::string copy = (scratch ? *scratch : scratch.emplace()).path() + "/" + option.substr(2);
    replace_file(copy, read_file(path, most_bytes_of_settings));
    words[at].replace(words[at].size() - path.size(), path.size(), copy);
  }
}

int launch_main(const CommandLine& line) {
  JobSpec request = parse_launch(line);
  const Command& command = *request.command;
  const Options options = parse_options(request.arguments, environment_entries(), command.syntax);
  if (answer_help(line, command, options)) return exit_code::passed;
  if (request.ranks == 0) throw UsageError("launch needs the number of ranks: -np N");
  if (options.resume && options.results.empty()) throw UsageError("--resume needs --results DIR");
  if (!options.rerun_failed.empty() && !request.matrix.empty())
    throw UsageError("--rerun-failed reruns one job; leave out --env-matrix, and set its variables");
  if (!options.trace.empty() && !request.matrix.empty())
    throw UsageError("--trace holds one job; leave out --env-matrix, and set its variables");
  if (const Launcher outer = detect_launcher(); outer.size > 1) {
    if (outer.rank != 0) return exit_code::passed;  // Rank 0 fails the job, with one message.
    throw UsageError("launch starts the ranks itself; run it without " + outer.name);
  }
  if (mpi_is_started()) throw UsageError(started_before_main);
  std::optional<FolderLock> lock;
  if (!options.results.empty() && !options.list) lock.emplace(options.results);
  std::optional<ScratchFolder> copies;
  copy_pipes(request.arguments, sections_of(command.syntax), copies);
  return command.launch(request, options);
}

}  // namespace

Command launch_command() {
  return {.name = "launch",
          .synopsis = "{0} launch -np N [options]",
          .summary = "Start the job, and restart it after a fatal case",
          .syntax = {{}, launch_options()},
          .main = launch_main};
}

}  // namespace dtest
