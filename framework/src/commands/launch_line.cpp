#include "commands/launch_line.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>

#include "commands/launcher_secrets.hpp"
#include "core/errors.hpp"
#include "core/prefixed.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "oracle/recipe.hpp"
#include "runner/command.hpp"
#include "runner/options.hpp"

namespace dtest {
namespace {

constexpr std::uint64_t most_rounds = 1000;

std::uint64_t number_for(const std::string& option, const std::string& value) {
  return prefixed(option + ": ", [&] { return parse_number(value); });
}

/// Open MPI alone does not pass the environment on to other hosts.
bool needs_forwarding(const LaunchRequest& request, const Library& mpi) {
  return file_name(request.launcher) != "srun" && mpi.name == "Open MPI";
}

/// NCCL's network plugins read the variables of libfabric, UCX and aws-ofi-nccl.
bool is_always_forwarded(std::string_view name) {
  constexpr std::array prefixes{"DTEST_", "NCCL_", "FI_", "UCX_", "OFI_NCCL_"};
  return name == "LD_LIBRARY_PATH" ||
         std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// An id must not name a value that something else then replaces.
void refuse_rivals(const LaunchRequest& request, const std::string& name) {
  if (name == "LD_LIBRARY_PATH" && !request.nccl_libs.empty())
    throw UsageError("--env-matrix: LD_LIBRARY_PATH would overrule --nccl-lib; leave one of them out");
  for (const std::string& word : request.launcher_arguments) {
    if (!word.starts_with(name + "=")) continue;
    throw UsageError(fmt::format(
        "--env-matrix: one of the launcher's arguments sets {} too; leave one of them out", name));
  }
}

}  // namespace

// By hand: Boost has no form for "-np", and cannot hand on unknown options with their values.
LaunchRequest parse_launch(const Arguments& arguments) {
  LaunchRequest request;
  EnvMatrix matrix;
  const auto end = std::ranges::find(arguments, "--");
  for (auto next = arguments.begin(); next != end;) {
    const std::string& word = *next++;
    const std::size_t equals = word.find('=');
    const std::string option = word.substr(0, equals);
    const auto value = [&] {
      if (equals == std::string::npos && next == end) throw UsageError(option + " needs a value");
      return equals == std::string::npos ? *next++ : word.substr(equals + 1);
    };
    const bool is_bench = !request.test_arguments.empty() && request.test_arguments.front() == "bench";
    if (option == "-np" || option == "--np" || (option == "-n" && !is_bench)) {
      request.ranks = number_for(option, value());
      if (request.ranks < 1 || request.ranks > oracle::max_ranks) {
        throw UsageError(fmt::format("{}: a job has 1 to {} ranks", option, oracle::max_ranks));
      }
    } else if (option == "--launcher") {
      request.launcher = value();
    } else if (option == "--launcher-arg") {
      request.launcher_arguments.push_back(value());
    } else if (option == "--nccl-lib") {
      request.nccl_libs.push_back(value());
    } else if (option == "--rounds") {
      request.rounds = number_for(option, value());
      if (request.rounds < 1 || request.rounds > most_rounds)
        throw UsageError(fmt::format("--rounds: a benchmark has 1 to {} of them", most_rounds));
    } else if (option == "--max-restarts") {
      request.max_restarts = number_for(option, value());
    } else if (option == "--env-matrix") {
      const bool bare =
          equals == std::string::npos && (next == end || next->starts_with('-') || *next == "run");
      bare ? matrix.add_default() : matrix.add(value());
    } else if (word != "run" || !request.test_arguments.empty()) {
      request.test_arguments.push_back(word);
    }
  }
  if (end != arguments.end())
    request.launcher_arguments.insert(request.launcher_arguments.end(), end + 1, arguments.end());
  for (const std::string& word : request.launcher_arguments) {
    if (word == "-np" || word == "-n" || word == "--np" || word.starts_with("--ntasks=") ||
        word == "--ntasks") {
      throw UsageError(
          fmt::format("{} would overrule launch's own -np; leave it out of the launcher's arguments", word));
    }
  }
  if (std::ranges::count(request.test_arguments, ":") > 0) {
    throw UsageError("a launcher takes a lone ':' for the start of another program; write it as --option=:");
  }
  for (const std::string& name : matrix.names()) refuse_rivals(request, name);
  put_command_first(request.test_arguments);
  if (matrix.names().empty()) return request;
  request.matrix = matrix.combinations();
  require_difference(request.matrix);
  request.varied = matrix.names();
  return request;
}

std::string command_of(const LaunchRequest& request) {
  Arguments words = request.test_arguments;
  const Command* command = take_job_command(words);
  return command == nullptr ? "run" : command->name;
}

LaunchRequest narrow_to(LaunchRequest request, const Combination& combination, const std::string& folder,
                        const Library& mpi) {
  request.matrix.clear();
  request.combination = combination;
  // Among the launcher's arguments, so that a rerun line has them too.
  for (const auto& [name, value] : combination) {
    if (value && needs_forwarding(request, mpi) && !is_always_forwarded(name))
      request.launcher_arguments.insert(request.launcher_arguments.end(), {"-x", name});
  }
  if (folder.empty()) return request;
  Arguments& words = request.test_arguments;
  for (auto word = words.begin(); word != words.end();) {
    const auto length = *word == "--results" && word + 1 != words.end() ? 2
                        : word->starts_with("--results=")               ? 1
                                                                        : 0;
    word = length == 0 ? word + 1 : words.erase(word, word + length);
  }
  words.insert(words.end(), {"--results", folder, "--scratch-results"});
  return request;
}

Arguments launcher_words(const LaunchRequest& request, const Library& mpi, const Arguments& variables,
                         bool quiet) {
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

Combination with_nccl_in(const std::string& folder) {
  namespace fs = std::filesystem;
  if (!fs::exists(fs::path{folder} / "libnccl.so.2"))
    throw UsageError(fmt::format("--nccl-lib: there is no libnccl.so.2 in {}", folder));
  const std::string rest = environment("LD_LIBRARY_PATH");
  return {{"LD_LIBRARY_PATH", fs::absolute(folder).string() + (rest.empty() ? "" : ":" + rest)}};
}

std::string launch_again(const std::string& program, const LaunchRequest& request) {
  std::string line =
      fmt::format("{}{} launch -np {}", env_prefix(request.combination), shell_word(program), request.ranks);
  if (request.launcher != LaunchRequest{}.launcher) line += " --launcher " + shell_word(request.launcher);
  for (const std::string& folder : request.nccl_libs) line += " --nccl-lib " + shell_word(folder);
  for (const std::string& word : without_secrets(request.launcher_arguments, environment_entries()).words)
    line += " --launcher-arg " + word;
  return line;
}

}  // namespace dtest
