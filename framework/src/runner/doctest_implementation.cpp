// doctest's handlers would replace dtest's during every test.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
// Clearing the lanes would be the dearest part of a trivial case.
#define DOCTEST_CONFIG_NO_MULTI_LANE_ATOMICS

#include <algorithm>
#include <cstring>
#include <iosfwd>
#include <memory>
#include <set>

// doctest's own cuts a message at its first NUL byte, so doctest_bridge.cpp has another.
namespace doctest {
class String;
[[gnu::weak]] std::ostream& operator<<(std::ostream& s, const String& in);
}  // namespace doctest

#include "runner/doctest_implementation.hpp"

void dtest::run_alone(doctest::Context& context, const char* name) {
  using Tests = std::set<doctest::detail::TestCase>;
  Tests& registered = doctest::detail::getRegisteredTests();
  static Tests alone{*std::ranges::find_if(registered, [name](const doctest::detail::TestCase& test) {
    return std::strcmp(test.m_name, name) == 0;
  })};
  registered.swap(alone);
  const std::unique_ptr<Tests, void (*)(Tests*)> on_leaving{&registered,
                                                            [](Tests* tests) { tests->swap(alone); }};
  context.run();
}
