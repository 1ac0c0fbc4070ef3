// What holds for a whole test program.
#pragma once

#include <functional>

namespace dtest {

struct Program {
  /// On every rank, idle ones too, once MPI has started and the device is bound. An exception refuses the
  /// run.
  std::function<void()> set_up = {};
  /// On every rank after the last case, unless the run was cut short. An exception fails the run.
  std::function<void()> tear_down = {};
  bool mpi_thread_multiple = false;  ///< The run is refused if MPI lacks it.
};

/// Call it before the run begins. Several are set up in the order of the calls, and torn down in reverse.
bool add_program(Program program);

/// dtest's `main`, for a program with one of its own, which links to dtest::run. On a rank it ends the
/// process with the exit code, so clean up in a `tear_down`.
[[nodiscard]] int run_main(int argc, char** argv);

}  // namespace dtest

#define DTEST_DETAIL_PROGRAM(number, ...) \
  [[maybe_unused]] static const bool dtest_program_##number = ::dtest::add_program({__VA_ARGS__})
#define DTEST_DETAIL_PROGRAM_AT(number, ...) DTEST_DETAIL_PROGRAM(number, __VA_ARGS__)

/// DTEST_PROGRAM(.set_up = f, .tear_down = g); calls `add_program` before `main`.
#define DTEST_PROGRAM(...) DTEST_DETAIL_PROGRAM_AT(__COUNTER__, __VA_ARGS__)
