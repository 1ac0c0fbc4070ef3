#include <fmt/format.h>

#include "bench/programme.hpp"
#include "commands/launch_once.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "runner/launcher.hpp"

namespace dtest {
namespace {

std::shared_ptr<Programme> prepare_bench(Options& options) {
  bench::Settings settings = bench::read_settings(options);
  if (settings.gpus > 1) {
    throw UsageError(
        fmt::format("-g {0}: dtest has one process for each GPU. Have the launcher start {0} times as "
                    "many with -g 1, or run this without it.",
                    settings.gpus));
  }
  return std::make_shared<bench::Benchmarks>(std::move(settings), options);
}

/// The ranks that -g asks this process to start; 1 where it is a rank itself.
std::uint64_t ranks_to_start(const Arguments& arguments) {
  // An srun of one task is a common way to run a program on some node.
  if (const Launcher launcher = detect_launcher(); launcher.size > 1 || launcher.name == "mpirun") return 1;
  try {
    Options options = parse_options(arguments, environment_entries(), &bench_command());
    return options.help ? 1 : bench::read_settings(options).gpus;
  } catch (const UsageError&) {
    return 1;  // The run says what is wrong.
  }
}

}  // namespace

const Command& bench_command() {
  static const Command command = [] {
    Command made = bench::syntax();
    made.prepare = prepare_bench;
    return made;
  }();
  return command;
}

bool is_perf_name(const std::string& program) {
  return bench::find_perf_program(file_name(program)) != nullptr;
}

int start_bench(const std::string& program, Arguments arguments) {
  if (is_perf_name(program))
    arguments.insert(arguments.begin(), {"--perf-name", std::string{file_name(program)}});
  for (std::string& word : arguments) {
    if (word.substr(0, word.find('=')) == "--datatype") word.replace(0, word.find('='), "--dtype");
  }
  const std::uint64_t ranks = ranks_to_start(arguments);
  arguments.insert(arguments.begin(), "bench");
  if (ranks > 1) arguments.insert(arguments.end(), {"--ngpus", "1"});
  const int code = ranks > 1 ? launch_once({.ranks = ranks, .test_arguments = arguments})
                             : run_command(program, arguments);
  // A log without a table must still say that it failed. Any rank may be the last that the launcher lets
  // speak.
  if (code == exit_code::usage && is_perf_name(program))
    fmt::print(stderr, "# Test failure: {}\n", file_name(program));
  return code;
}

}  // namespace dtest
