// dtest has signal handlers of its own.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS

#include <iosfwd>

// doctest's own cuts a message at its first NUL byte, so doctest_bridge.cpp has another.
namespace doctest {
class String;
[[gnu::weak]] std::ostream& operator<<(std::ostream& s, const String& in);
}  // namespace doctest

#include "runner/doctest_implementation.hpp"

namespace dtest::doctest_engine {

using doctest::detail::g_cs;

doctest::Context& options() {
  static auto* const context = new doctest::Context;  // Static destructors may assert too.
  return *context;
}

void start(doctest::IReporter& reporter) {
  options().setAsDefaultForAssertsOutOfTestCases();
  g_cs->reporters_currently_used = {&reporter};
  doctest::is_running_in_test = true;
}

std::vector<const doctest::detail::TestCase*> registered_tests() {
  std::vector<const doctest::detail::TestCase*> tests;
  for (const doctest::detail::TestCase& test : doctest::detail::getRegisteredTests()) tests.push_back(&test);
  return tests;
}

void forget_subcases() {
  g_cs->nextSubcaseStack.clear();
  if (!g_cs->fullyTraversedSubcases.empty()) g_cs->fullyTraversedSubcases = {};
}

void run_pass(const std::function<void()>& body) {
  g_cs->reachedLeaf = false;
  g_cs->subcaseStack.clear();
  g_cs->currentSubcaseDepth = 0;
  g_cs->shouldLogCurrentException = true;
  g_cs->stringifiedContexts.clear();
  try {
    body();
  } catch (const doctest::detail::TestFailureException&) {
    // ignored: the reporter has seen the REQUIRE
  } catch (...) {
    g_cs->reporters_currently_used.front()->test_case_exception({doctest::translateActiveException(), false});
  }
}

bool has_subcase_due() { return !g_cs->nextSubcaseStack.empty(); }

}  // namespace dtest::doctest_engine
