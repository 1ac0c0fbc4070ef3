#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "commands/table.hpp"
#include "core/result.hpp"
#include "doctest/bridge.hpp"
#include "util/errors.hpp"
#include "watchdog/traps.hpp"

#include <dtest/program.hpp>

namespace {

int process_arguments = 0;

void begin_process(int argc, char** /*argv*/, char** /*variables*/) {
  process_arguments = argc;
  on_exit(dtest::traps::last_exit_handler, nullptr);
}

/// The loader calls it before the constructors of any library.
[[gnu::used, gnu::section(".preinit_array")]] void (*const before_libraries)(int, char**,
                                                                             char**) = begin_process;

/// Before the program's own static constructors.
[[gnu::constructor(101)]] void prepare_process() {
  // The next file to be opened would take a closed stream's number, and get the console's text. This one
  // refuses it, as the closed stream does.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  dtest::take_over_doctest();
}

void choose_command(dtest::CommandLine& line) {
  for (const dtest::Command& command : line.all) {
    line.is_implied = command.is_program != nullptr && command.is_program(line.program);
    line.command = &command;
    if (line.is_implied) return;
  }
  try {
    line.command = &take_command(line.arguments, line.all);
  } catch (const dtest::UsageError& error) {
    line.command = &line.all.front();
    line.error = error.what();
  }
}

}  // namespace

int dtest::run_main(int argc, char** argv) {
  try {
    CommandLine line{
        argc > 0 ? argv[0] : "dtest", all_commands(), nullptr, {argv + std::min(argc, 1), argv + argc}};
    choose_command(line);
    if (line.command->name == "launch" && std::cmp_not_equal(argc, process_arguments))
      throw UsageError(
          "launch cannot pass on the arguments that this program's main has taken for itself; use "
          "variables for them, or start the program with mpirun");
    return line.command->main(line);
  } catch (const std::exception& error) {
    print_problem(error.what());
    return exit_code::usage;
  }
}
