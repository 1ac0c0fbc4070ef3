// Lists the program's tests for dtest_discover_tests, as a script for CTest. It starts no MPI.
#include <fcntl.h>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "core/result.hpp"
#include "plan/registry.hpp"
#include "util/errors.hpp"
#include "util/files.hpp"

namespace dtest {
namespace {

/// CMake's brackets take any text that does not hold their end.
std::string in_brackets(const std::string& text) {
  std::string equals = "=";
  while ((text + "]").find("]" + equals + "]") != std::string::npos) equals += "=";
  return fmt::format("[{0}[{1}]{0}]", equals, text);
}

int discover_main(const CommandLine& line) {
  if (line.arguments.size() != 1) throw UsageError("discover is for dtest_discover_tests alone");
  std::vector<Test> tests = tests_as_written();
  name_tests(tests);
  std::string script;
  for (const Test& test : tests) {
    if (!test.opt_in && test.from_level <= Level::standard)
      script += fmt::format("_dtest_discovered({})\n", in_brackets(path_of(test)));
  }
  if (script.empty()) throw UsageError("this program has no tests");
  File{line.arguments.front(), O_WRONLY | O_CREAT | O_EXCL}.write(script);
  return exit_code::passed;
}

}  // namespace

Command discover_command() { return {.name = "discover", .main = discover_main}; }

}  // namespace dtest
