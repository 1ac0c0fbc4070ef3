#include <algorithm>
#include <array>

#include "commands/commands.hpp"
#include "core/result.hpp"
#include "report/console.hpp"

/// dtest::main makes the linker ask for this, so that another main is an error and cannot win in silence.
extern "C" void dtest_main_is_linked() {}

int main(int argc, char** argv) {
  using namespace dtest;
  try {
    const std::string program = argc > 0 ? argv[0] : "dtest";
    const Arguments all{argv + std::min(argc, 1), argv + argc};
    if (all.empty() || (all.front() != "launch" && all.front() != "report")) return run_command(program, all);
    const Arguments rest{all.begin() + 1, all.end()};
    if (all.front() == "launch") return launch_command(program, rest);
    if (rest != Arguments{"--help"} && rest != Arguments{"-h"}) return report_command(rest);
    print_help(program);
    return exit_code::passed;
  } catch (const std::exception& error) {
    print_problem(error.what());
    return exit_code::usage;
  }
}
