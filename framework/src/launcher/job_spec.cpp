#include "launcher/job_spec.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "core/spelling.hpp"
#include "launcher/secrets.hpp"
#include "oracle/recipe.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr std::uint64_t most_rounds = 1000;

/// Open MPI alone does not pass the environment on to other hosts.
bool needs_forwarding(const JobSpec& request, const Library& mpi) {
  return file_name(request.launcher) != "srun" && mpi.name == "Open MPI";
}

/// NCCL's network plugins read the variables of libfabric, UCX and aws-ofi-nccl.
bool is_always_forwarded(std::string_view name) {
  constexpr std::array prefixes{"DTEST_", "NCCL_", "FI_", "UCX_", "OFI_NCCL_", "UCC_", "RCCL_", "HCCL_"};
  return name == "LD_LIBRARY_PATH" ||
         std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// An id must not name a value that something else then replaces.
void refuse_rivals(const JobSpec& request, const std::string& name) {
  if (name == "LD_LIBRARY_PATH" && !request.nccl_libs.empty())
    throw UsageError("--env-matrix: LD_LIBRARY_PATH would overrule --nccl-lib; leave one of them out");
  for (const std::string& word : request.launcher_arguments) {
    if (!word.starts_with(name + "=")) continue;
    throw UsageError(fmt::format(
        "--env-matrix: one of the launcher's arguments sets {} too; leave one of them out", name));
  }
}

}  // namespace

std::vector<OptionSpec> launch_options() {
  return {{"np", 0, "N", "The number of ranks; also -np N or -n N"},
          {"n", 0, "N", nullptr},
          {"launcher", 0, "PROGRAM", "mpirun (default), srun, or a path"},
          {"launcher-arg", 0, "WORD", "Passed to the launcher, as is everything after --"},
          {"nccl-lib", 0, "DIR", "Load libnccl.so.2 from this folder. Given twice, bench compares the two."},
          {"max-restarts", 0, "N", "Give up after N restarts in a row that ran one case each (default 25)"},
          {"env-matrix", 0, "[NAME=A,B]",
           "Run the job once for each value (or \"unset\"), into one report; may be repeated. "
           "Alone: as is, NCCL without P2P, without P2P and SHM, and without NVLS"},
          {"rounds", 0, "N", "For bench, the number of launches (default 10)"}};
}

JobSpec parse_launch(const CommandLine& line) {
  JobSpec request{line.program};
  Arguments& rest = request.arguments;
  EnvMatrix matrix;
  const auto end = std::ranges::find(line.arguments, "--");
  const auto is_commands_letter = [&](char letter) {
    const auto command = std::ranges::find(line.all, rest.empty() ? "" : rest.front(), &Command::name);
    return command != line.all.end() &&
           std::ranges::count(command->syntax.own, letter, &OptionSpec::letter) > 0;
  };
  for (const auto& [name, value, words] : scan_options(launch_options(), {line.arguments.begin(), end})) {
    const auto number = [&](const char* option) {
      return prefixed(option, [&] { return parse_number(*value); });
    };
    if (name.empty()) {
      rest.insert(rest.end(), words.begin(), words.end());
    } else if (name == "n" && is_commands_letter('n')) {
      rest.insert(rest.end(), {"-n", *value});
    } else if (name == "np" || name == "n") {
      request.ranks = number("-np: ");
      if (request.ranks < 1 || request.ranks > oracle::max_ranks)
        throw UsageError(fmt::format("-np: a job has 1 to {} ranks", oracle::max_ranks));
    } else if (name == "launcher") {
      request.launcher = *value;
    } else if (name == "launcher-arg" || name == "nccl-lib") {
      (name == "nccl-lib" ? request.nccl_libs : request.launcher_arguments).push_back(*value);
    } else if (name == "rounds") {
      request.rounds = number("--rounds: ");
      if (request.rounds < 1 || request.rounds > most_rounds)
        throw UsageError(fmt::format("--rounds: a benchmark has 1 to {} of them", most_rounds));
    } else if (name == "max-restarts") {
      request.max_restarts = number("--max-restarts: ");
    } else if (!value || (words.size() > 1 && (value->starts_with('-') || *value == "run"))) {
      matrix.add_default();
      if (value) rest.push_back(*value);
    } else {
      matrix.add(*value);
    }
  }
  if (end != line.arguments.end())
    request.launcher_arguments.insert(request.launcher_arguments.end(), end + 1, line.arguments.end());
  for (const std::string& word : request.launcher_arguments) {
    if (word == "-np" || word == "-n" || word == "--np" || word.starts_with("--ntasks=") ||
        word == "--ntasks") {
      throw UsageError(
          fmt::format("{} would overrule launch's own -np; leave it out of the launcher's arguments", word));
    }
  }
  if (std::ranges::count(request.arguments, ":") > 0) {
    throw UsageError("a launcher takes a lone ':' for the start of another program; write it as --option=:");
  }
  for (const std::string& name : matrix.names()) refuse_rivals(request, name);
  request.command = &take_command(rest, line.all);
  if (request.command->launch == nullptr)
    throw UsageError(fmt::format("'{0}' cannot stand here; the command is dtest {0}", request.command->name));
  if (matrix.names().empty()) return request;
  request.matrix = matrix.combinations();
  require_difference(request.matrix);
  request.varied = matrix.names();
  return request;
}

JobSpec narrow_to(JobSpec request, const Combination& combination, const std::string& folder) {
  request.matrix.clear();
  request.combination = combination;
  // Among the launcher's arguments, so that a rerun line has them too.
  for (const auto& [name, value] : combination) {
    if (value && needs_forwarding(request, mpi_library()) && !is_always_forwarded(name))
      request.launcher_arguments.insert(request.launcher_arguments.end(), {"-x", name});
  }
  if (folder.empty()) return request;
  Arguments& words = request.arguments;
  for (auto word = words.begin(); word != words.end();) {
    const auto length = *word == "--results" && word + 1 != words.end() ? 2
                        : word->starts_with("--results=")               ? 1
                                                                        : 0;
    word = length == 0 ? word + 1 : words.erase(word, word + length);
  }
  words.insert(words.end(), {"--results", folder, "--scratch-results"});
  return request;
}

Arguments launcher_words(const JobSpec& request, const Library& mpi, const Arguments& variables, bool quiet) {
  Arguments words{request.launcher, "-n", std::to_string(request.ranks)};
  if (file_name(request.launcher) == "srun") {
    words.emplace_back("--kill-on-bad-exit");
  } else if (mpi.name == "Open MPI") {
    words[1] = "-np";
    words.insert(words.end(), {"--allow-run-as-root", "--oversubscribe"});
    // By default a small job gets one core a rank, which NCCL's threads would have to share.
    const auto binds = [](const std::string& word) { return word.find("bind") != std::string::npos; };
    if (std::ranges::none_of(request.launcher_arguments, binds))
      words.insert(words.end(), {"--bind-to", "none"});
    if (quiet && mpi.version < 50000) words.emplace_back("--quiet");
  }
  for (const std::string& entry : variables) {
    const std::string name = entry.substr(0, entry.find('='));
    if (needs_forwarding(request, mpi) && is_always_forwarded(name)) words.insert(words.end(), {"-x", name});
  }
  words.insert(words.end(), request.launcher_arguments.begin(), request.launcher_arguments.end());
  return words;
}

Arguments job_words(const JobSpec& request, bool quiet) {
  Arguments words = launcher_words(request, mpi_library(), environment_entries(), quiet);
  words.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  if (request.command->name != "run") words.push_back(request.command->name);
  words.insert(words.end(), request.arguments.begin(), request.arguments.end());
  return words;
}

Combination library_environment(const JobSpec& request) {
  namespace fs = std::filesystem;
  if (request.nccl_libs.empty()) return {};
  const std::string& folder = request.nccl_libs.front();
  if (!fs::exists(fs::path{folder} / "libnccl.so.2"))
    throw UsageError(fmt::format("--nccl-lib: there is no libnccl.so.2 in {}", folder));
  const std::string rest = environment("LD_LIBRARY_PATH");
  return {{"LD_LIBRARY_PATH", fs::absolute(folder).string() + (rest.empty() ? "" : ":" + rest)}};
}

std::string launch_again(const JobSpec& request) {
  std::string line = fmt::format("{}{} launch -np {}", env_prefix(request.combination),
                                 shell_word(request.program), request.ranks);
  if (request.launcher != JobSpec{}.launcher) line += " --launcher " + shell_word(request.launcher);
  for (const std::string& folder : request.nccl_libs) line += " --nccl-lib " + shell_word(folder);
  for (const std::string& word : without_secrets(request.launcher_arguments, environment_entries()).words)
    line += " --launcher-arg " + word;
  return line;
}

}  // namespace dtest
