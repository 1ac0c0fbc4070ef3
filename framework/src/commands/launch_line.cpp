#include "commands/launch_line.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "oracle/recipe.hpp"

namespace dtest {
namespace {

std::uint64_t number_for(const std::string& option, const std::string& value) {
  try {
    return parse_number(value);
  } catch (const UsageError& error) {
    throw UsageError(option + ": " + error.what());
  }
}

}  // namespace

// By hand: Boost has no form for "-np", and cannot hand on unknown options with their values.
LaunchRequest parse_launch(const Arguments& arguments) {
  LaunchRequest request;
  const auto end = std::ranges::find(arguments, "--");
  for (auto next = arguments.begin(); next != end;) {
    const std::string& word = *next++;
    const std::size_t equals = word.find('=');
    const std::string option = word.substr(0, equals);
    const auto value = [&] {
      if (equals == std::string::npos && next == end) throw UsageError(option + " needs a value");
      return equals == std::string::npos ? *next++ : word.substr(equals + 1);
    };
    if (option == "-np" || option == "--np" || option == "-n") {
      request.ranks = number_for(option, value());
      if (request.ranks < 1 || request.ranks > oracle::max_ranks) {
        throw UsageError(fmt::format("{}: a job has 1 to {} ranks", option, oracle::max_ranks));
      }
    } else if (option == "--launcher") {
      request.launcher = value();
    } else if (option == "--launcher-arg") {
      request.launcher_arguments.push_back(value());
    } else if (option == "--nccl-lib") {
      request.nccl_lib = value();
    } else if (option == "--max-restarts") {
      request.max_restarts = number_for(option, value());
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
    // Open MPI alone does not pass the environment on to other hosts.
    for (const std::string& entry : variables) {
      if (entry.starts_with("DTEST_") || entry.starts_with("NCCL_") ||
          entry.starts_with("LD_LIBRARY_PATH=")) {
        words.insert(words.end(), {"-x", entry.substr(0, entry.find('='))});
      }
    }
  }
  words.insert(words.end(), request.launcher_arguments.begin(), request.launcher_arguments.end());
  return words;
}

std::string launch_again(const std::string& program, const LaunchRequest& request) {
  std::string line = fmt::format("{} launch -np {}", shell_word(program), request.ranks);
  if (request.launcher != LaunchRequest{}.launcher) line += " --launcher " + shell_word(request.launcher);
  if (!request.nccl_lib.empty()) line += " --nccl-lib " + shell_word(request.nccl_lib);
  for (const std::string& argument : request.launcher_arguments)
    line += " --launcher-arg " + shell_word(argument);
  return line;
}

}  // namespace dtest
