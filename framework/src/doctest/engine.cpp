// The only code that reaches doctest's inner state. dtest takes doctest's passes through a test by itself, as
// doctest's own loop has no reporter between two tests, where a late thread's failed check would be lost.
// This file is installed, and so may use nothing but doctest, the public headers and the standard library.
#undef DOCTEST_LIBRARY_IMPLEMENTATION
#define DOCTEST_CONFIG_IMPLEMENT
// dtest has signal handlers of its own.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS

#include <memory>
#include <ostream>
#include <sstream>

// doctest's own cuts a message at its first NUL byte, so bridge.cpp has another.
namespace doctest {
class String;
[[gnu::weak]] std::ostream& operator<<(std::ostream& s, const String& in);
}  // namespace doctest

namespace dtest::detail::doctest_engine {
namespace {

/// `exit` destroys doctest's thread-local buffers before the static objects, whose destructors may still
/// assert. This object is defined ahead of them, so it is destroyed after them, and makes them anew.
thread_local const struct BufferRenewal {
  ~BufferRenewal();
} buffer_renewal;

}  // namespace
}  // namespace dtest::detail::doctest_engine

// This sets aside the function behind doctest 2.5's GENERATE. The end of this file has another.
#define acquireGeneratorDecisionIndex unused_generator_index
#include <doctest/doctest.h>
#undef acquireGeneratorDecisionIndex
#undef DOCTEST_CONFIG_IMPLEMENT

#include <dtest/detail/doctest_engine.hpp>

namespace dtest::detail::doctest_engine {
namespace {

using doctest::detail::g_cs;
namespace type = doctest::assertType;

thread_local int dead_contexts = 0;

BufferRenewal::~BufferRenewal() {
  std::construct_at(&doctest::detail::g_oss);
  std::construct_at(&doctest::detail::g_infoContexts);
}

doctest::Context& options() {
  static auto* const context = new doctest::Context;  // Static destructors may assert too.
  return *context;
}

std::string describe_assertion(const doctest::AssertData& data) {
  const std::string call = std::string{doctest::assertString(data.m_at)} + "( " + data.m_expr + " )";
  if ((data.m_at & (type::is_throws | type::is_throws_as | type::is_throws_with)) == 0)
    return call +
           (data.m_threw ? " threw " + text_of(data.m_exception) : " failed: " + text_of(data.m_decomp));
  std::string wanted = (data.m_at & type::is_throws_as) != 0 ? data.m_exception_type : "an exception";
  if ((data.m_at & type::is_throws_with) != 0)
    wanted += std::string{" with \""} + data.m_exception_string.c_str() + "\"";
  return call + " should throw " + wanted + ", and threw " +
         (data.m_threw ? text_of(data.m_exception) : "nothing");
}

class Reporter final : public doctest::IReporter {
 public:
  explicit Reporter(const Listener& listener) : listener_(listener) {}

  void subcase_start(const doctest::SubcaseSignature& subcase) override {
    listener_.on_subcase_start(text_of(subcase.m_name), subcase.m_line);
  }
  void subcase_end() override { listener_.on_subcase_end(); }
  void test_case_exception(const doctest::TestCaseException& exception) override {
    listener_.on_exception(text_of(exception.error_string));
  }

  void log_assert(const doctest::AssertData& data) override {
    if (data.m_failed)
      report(data.m_at, Place{data.m_file, data.m_line}, describe_assertion(data), data.m_threw);
  }

  void log_message(const doctest::MessageData& data) override {
    report(data.m_severity, Place{data.m_file, data.m_line}, text_of(data.m_string), false);
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}

 private:
  void report(type::Enum severity, Place place, std::string text, bool threw) const {
    listener_.on_event(
        {place, std::move(text), (severity & type::is_warn) != 0, (severity & type::is_require) != 0, threw});
  }

  Listener listener_;
};

}  // namespace

std::string text_of(const doctest::String& text) { return {text.c_str(), text.size()}; }

void start(const Listener& listener) {
  options().setAsDefaultForAssertsOutOfTestCases();
  g_cs->reporters_currently_used = {new Reporter{listener}};
  doctest::is_running_in_test = true;
}

void set_option(const char* name, int value) { options().setOption(name, value); }
void add_filter(const char* name, const char* patterns) { options().addFilter(name, patterns); }

std::vector<Test> plain_tests() {
  std::vector<Test> tests;
  for (const doctest::detail::TestCase& data : doctest::detail::getRegisteredTests())
    tests.emplace_back(from_doctest(data)).body = [run = data.m_test](World&, const Value*) { run(); };
  return tests;
}

std::vector<std::string> contexts(bool after_exception) {
  using doctest::IReporter;
  std::vector<std::string> texts;
  for (int i = after_exception ? IReporter::get_num_stringified_contexts() : 0; i-- > 0;)
    texts.push_back(text_of(IReporter::get_stringified_contexts()[i]));
  for (int i = dead_contexts; !after_exception && i < IReporter::get_num_active_contexts(); ++i) {
    std::ostringstream stream;
    IReporter::get_active_contexts()[i]->stringify(&stream);
    texts.push_back(std::move(stream).str());
  }
  return texts;
}

void forget_contexts() { dead_contexts = doctest::IReporter::get_num_active_contexts(); }

namespace {

void run_body(const std::function<void()>& body) {
  using namespace doctest;
  using namespace doctest::detail;
  g_cs->shouldLogCurrentException = true;
  g_cs->stringifiedContexts.clear();
  try {
    body();
  } catch (const TestFailureException&) {
    // ignored: the reporter has seen the REQUIRE
  } catch (...) {
    g_cs->reporters_currently_used.front()->test_case_exception({translateActiveException(), false});
  }
}

}  // namespace

#if DOCTEST_VERSION < 20500

void forget_subcases() {
  g_cs->nextSubcaseStack.clear();
  if (!g_cs->fullyTraversedSubcases.empty()) g_cs->fullyTraversedSubcases = {};
}

void run_pass(const std::function<void()>& body) {
  g_cs->reachedLeaf = false;
  g_cs->subcaseStack.clear();
  g_cs->currentSubcaseDepth = 0;
  run_body(body);
}

bool has_subcase_due() { return !g_cs->nextSubcaseStack.empty(); }
bool had_subcase_due() { return has_subcase_due(); }

#else

static bool is_due = false;
static bool was_due = false;

void forget_subcases() {
  g_cs->traversal.resetForTestCase();
  is_due = false;
}

void run_pass(const std::function<void()>& body) {
  g_cs->traversal.resetForRun();
  run_body(body);
  was_due = is_due;
  is_due = g_cs->traversal.advance();
}

bool has_subcase_due() { return is_due; }
bool had_subcase_due() { return was_due; }

#endif

}  // namespace dtest::detail::doctest_engine

namespace doctest::detail {

// dtest's passes follow subcases alone, so a test would pass on the first of its values.
std::size_t acquireGeneratorDecisionIndex(std::size_t /*count*/) {
  throw dtest::Error("dtest does not run doctest's GENERATE; use DTEST_SWEEP or SUBCASE");
}

}  // namespace doctest::detail
