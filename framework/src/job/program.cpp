#include "job/program.hpp"

#include <algorithm>

#include <mpi.h>

#include <dtest/program.hpp>

#include "util/errors.hpp"
#include "util/text.hpp"
#include "watchdog/strays.hpp"

namespace dtest {
namespace {

std::vector<Program>& programs() {
  static std::vector<Program> all;
  return all;
}

/// What `hook` threw; nothing if it returned.
std::optional<std::string> error_of(const std::function<void()>& hook) {
  try {
    if (hook) hook();
    return std::nullopt;
  } catch (const std::exception& error) {
    return printable(error.what());
  } catch (...) {
    return "an exception that is no std::exception, as a failed REQUIRE does";
  }
}

}  // namespace

bool add_program(Program program) {
  programs().push_back(std::move(program));
  return true;
}

bool wants_thread_multiple() { return std::ranges::any_of(programs(), &Program::mpi_thread_multiple); }

void set_up_program() {
  int level = 0;
  MPI_Query_thread(&level);
  if (wants_thread_multiple() && level < MPI_THREAD_MULTIPLE)
    throw Error("the program asks for MPI_THREAD_MULTIPLE, and this MPI does not provide it");
  for (const Program& program : programs()) {
    if (const auto error = error_of(program.set_up)) throw Error("the program's set_up threw " + *error);
  }
}

void tear_down_program() {
  for (auto program = programs().rbegin(); program != programs().rend(); ++program) {
    if (const auto error = error_of(program->tear_down))
      strays::add({.kind = Kind::exception,
                   .site = "tear_down",
                   .text = "the program's tear_down threw " + *error,
                   .had_data = true});
  }
}

}  // namespace dtest
