#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "commands/commands.hpp"
#include "control/traps.hpp"
#include "core/result.hpp"
#include "report/console.hpp"
#include "runner/doctest_bridge.hpp"

/// dtest::main makes the linker ask for this, so that another main is an error and cannot win in silence.
extern "C" void dtest_main_is_linked() {}

namespace {

void register_last_exit_handler() { on_exit(dtest::traps::last_exit_handler, nullptr); }

/// The loader calls it before the constructors of any library.
[[gnu::used, gnu::section(".preinit_array")]] void (*const before_libraries)() = register_last_exit_handler;

/// Before the program's own static constructors.
[[gnu::constructor(101)]] void prepare_process() {
  // The next file to be opened would take a closed stream's number, and get the console's text. This one
  // refuses it, as the closed stream does.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  dtest::take_over_doctest();
}

}  // namespace

int main(int argc, char** argv) {
  using namespace dtest;
  try {
    const std::string program = argc > 0 ? argv[0] : "dtest";
    Arguments all{argv + std::min(argc, 1), argv + argc};
    if (is_perf_name(program)) return start_bench(program, all);
    put_command_first(all);
    const std::string command = all.empty() ? "" : all.front();
    const Arguments rest{all.begin() + (all.empty() ? 0 : 1), all.end()};
    if (command == "bench") return start_bench(program, rest);
    if (command == "launch") return launch_command(program, rest);
    if (command == "compare") return compare_command(program, rest);
    if (command == "doctor") return doctor_command(program, rest);
    if (command != "report") return run_command(program, all);
    if (rest != Arguments{"--help"} && rest != Arguments{"-h"}) return report_command(rest);
    print_help(program);
    return exit_code::passed;
  } catch (const std::exception& error) {
    print_problem(error.what());
    return exit_code::usage;
  }
}
