// All that dtest needs of doctest's inner state, in terms that have none of doctest's types. An installed
// dtest compiles the engine again for a project that has another version of doctest.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <dtest/test.hpp>

namespace dtest::detail::doctest_engine {

/// A failed assertion, or a message.
struct Event {
  Place place;
  std::string text;
  bool is_warning = false;
  bool is_fatal = false;  ///< As for REQUIRE.
  bool threw = false;     ///< The expression threw, as it does when the case ends inside it.
};

struct Listener {
  void (*on_event)(const Event& event);
  void (*on_subcase_start)(const std::string& name, int line);
  void (*on_subcase_end)();
  /// It is called from the innermost subcase that an exception leaves, and again with the exception's text.
  void (*on_exception)(const std::string& text);
};

/// From now until the process ends, every assertion on any thread goes to `listener`.
void start(const Listener& listener);

/// These two take the long names of doctest's flags. Call them after `start`.
void set_option(const char* name, int value);
void add_filter(const char* name, const char* patterns);

/// The TEST_CASEs of the program, each to run on every rank.
std::vector<Test> plain_tests();

/// The INFOs that this thread is within, or those that an exception has left, the outermost first.
std::vector<std::string> contexts(bool after_exception);
/// After a jump out of a test: the INFOs of this thread point to frames that are gone.
void forget_contexts();

/// The next pass starts with the first subcase.
void forget_subcases();
/// Runs `body` once. An exception that leaves it goes to the listener.
void run_pass(const std::function<void()>& body);
/// Whether doctest has seen a subcase that is yet to run.
bool has_subcase_due();
/// After a pass that entered no new subcase: whether it was made for one.
bool had_subcase_due();

/// With any NUL bytes.
std::string text_of(const doctest::String& text);

}  // namespace dtest::detail::doctest_engine
