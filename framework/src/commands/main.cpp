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
    const std::string command = all.empty() ? "" : all.front();
    const Arguments rest{all.begin() + (all.empty() ? 0 : 1), all.end()};
    if (is_perf_name(program)) return start_bench(program, all);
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
