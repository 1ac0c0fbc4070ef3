// doctest's handlers would replace dtest's during every test.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
#define DOCTEST_CONFIG_IMPLEMENT

#include <iosfwd>

// doctest's own cuts a message at its first NUL byte, so doctest_bridge.cpp has another.
namespace doctest {
class String;
[[gnu::weak]] std::ostream& operator<<(std::ostream& s, const String& in);
}  // namespace doctest

#include <doctest/doctest.h>
