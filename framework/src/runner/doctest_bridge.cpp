// doctest runs one test only, a trampoline, once for each case. Choosing among many registered tests would
// take time that grows with their number, and cases made at run time cannot be registered at all.
#include "runner/doctest_bridge.hpp"

#include <cxxabi.h>

#include <array>
#include <csetjmp>
#include <span>
#include <sstream>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "runner/case_context.hpp"
#include "runner/doctest_implementation.hpp"

namespace doctest {
std::ostream& operator<<(std::ostream& s, const String& in) { return s.write(in.c_str(), in.size()); }
}  // namespace doctest

namespace dtest {
namespace {

constexpr const char* trampoline_name = "dtest's trampoline";
constexpr const char* reporter_name = "dtest";

/// doctest constructs the reporter and calls the trampoline without arguments, so they meet here.
struct Bridge {
  std::unique_ptr<doctest::Context> doctest;
  bool doctest_is_spent = false;
  std::vector<detail::Test> listed;
  DoctestFlags flags;
  bool entered_a_subcase = false;

  detail::CaseContext* context = nullptr;
  const std::function<void()>* body = nullptr;
  std::vector<std::string> subcases;
  std::string thrown_in;  ///< The subcase that an exception is leaving.

  std::jmp_buf escape{};
  std::atomic<std::thread::id> escaping_thread;  ///< Set while `escape` is valid.
  std::exception_ptr escaped;
  std::terminate_handler earlier_terminate = nullptr;
};

Bridge& bridge() {
  static Bridge instance;
  return instance;
}

/// INFOs that an escape left on this thread's list. They point to frames that are gone.
thread_local int dead_contexts = 0;

std::string whole(const doctest::String& text) { return {text.c_str(), text.size()}; }

std::string subcase_path() { return printable_line(fmt::format("{}", fmt::join(bridge().subcases, " > "))); }

std::string with_context(std::string text, const std::string& subcase, bool after_exception) {
  if (!subcase.empty()) text += "\nin subcase " + subcase;
  using doctest::IReporter;
  if (after_exception) {
    for (int i = IReporter::get_num_stringified_contexts(); i-- > 0;) {
      text += fmt::format("\nwith {}", whole(IReporter::get_stringified_contexts()[i]));
    }
    return printable(text);
  }
  for (int i = dead_contexts; i < IReporter::get_num_active_contexts(); ++i) {
    std::ostringstream stream;
    IReporter::get_active_contexts()[i]->stringify(&stream);
    text += "\nwith " + std::move(stream).str();
  }
  return printable(text);
}

std::string describe_assertion(const doctest::AssertData& data) {
  namespace type = doctest::assertType;
  const std::string call = fmt::format("{}( {} )", doctest::assertString(data.m_at), data.m_expr);
  const bool wants_throw = (data.m_at & (type::is_throws | type::is_throws_as | type::is_throws_with)) != 0;
  if (!wants_throw) {
    return data.m_threw ? fmt::format("{} threw {}", call, whole(data.m_exception))
                        : fmt::format("{} failed: {}", call, whole(data.m_decomp));
  }
  std::string wanted = (data.m_at & type::is_throws_as) != 0 ? data.m_exception_type : "an exception";
  if ((data.m_at & type::is_throws_with) != 0)
    wanted += fmt::format(" with \"{}\"", data.m_exception_string.c_str());
  return fmt::format("{} should throw {}, and threw {}", call, wanted,
                     data.m_threw ? whole(data.m_exception) : "nothing");
}

void report(doctest::assertType::Enum severity, const char* file, int line, const std::string& text) {
  detail::CaseContext& context = *bridge().context;
  if (context.is_over()) return;
  const std::string site = describe(Place{file, line});
  Finding finding{Kind::assertion, site, with_context(site + ": " + text, subcase_path(), false)};
  if ((severity & doctest::assertType::is_warn) != 0) return context.services.recorder.add_note(finding.text);
  if ((severity & doctest::assertType::is_require) != 0) return context.leave_with(std::move(finding));
  context.add(std::move(finding));
}

class Reporter final : public doctest::IReporter {
 public:
  explicit Reporter(const doctest::ContextOptions& /*options*/) {}

  void report_query(const doctest::QueryData& query) override {
    for (const doctest::TestCaseData* data : std::span{query.data, query.num_data}) {
      if (std::string_view{data->m_name} == trampoline_name) continue;
      detail::Test& test = bridge().listed.emplace_back(detail::from_doctest(*data));
      // Every test that doctest lists is a TestCase.
      test.body = [run = static_cast<const doctest::detail::TestCase*>(data)->m_test](World&, auto*) {
        run();
      };
    }
  }

  void subcase_start(const doctest::SubcaseSignature& subcase) override {
    bridge().entered_a_subcase = true;
    bridge().subcases.push_back(whole(subcase.m_name));
    bridge().context->enter_subcase(subcase_path(), subcase.m_line);
  }

  void subcase_end() override { bridge().subcases.pop_back(); }

  // doctest calls this from the innermost subcase that an exception leaves, and again when it has the text.
  void test_case_exception(const doctest::TestCaseException& exception) override {
    if (!bridge().subcases.empty()) {
      bridge().thrown_in = subcase_path();
      return;
    }
    bridge().context->leave_with(
        {Kind::exception, "uncaught",
         with_context("threw " + whole(exception.error_string), bridge().thrown_in, true)});
  }

  void log_assert(const doctest::AssertData& data) override {
    if (data.m_failed) report(data.m_at, data.m_file, data.m_line, describe_assertion(data));
  }

  void log_message(const doctest::MessageData& data) override {
    report(data.m_severity, data.m_file, data.m_line, whole(data.m_string));
  }

  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
};

/// A REQUIRE that fails in a destructor ends in std::terminate, and so does the release of a rank whose
/// destructor waits at a barrier. Neither is a crash, so this jumps out of the body. Destructors that had
/// yet to run are skipped.
void escape_from_destructor() {
  Bridge& state = bridge();
  if (state.escaping_thread == std::this_thread::get_id()) {
    state.escaped = std::current_exception();
    if (state.escaped) abi::__cxa_end_catch();
    if (state.escaped || state.context->is_unwinding()) std::longjmp(state.escape, 1);
  }
  state.earlier_terminate();
}

/// Apart from `run_body`, whose variables a jump could clobber.
[[noreturn, gnu::noinline]] void land_after_escape(Bridge& state) {
  dead_contexts = doctest::IReporter::get_num_active_contexts();
  state.thrown_in = subcase_path();
  state.subcases.clear();
  if (state.escaped) std::rethrow_exception(std::exchange(state.escaped, nullptr));
  throw Error("an exception out of a destructor or a noexcept function");
}

/// Stack traces end at this name.
[[gnu::noinline]] void run_body(Bridge& state) {
  if (setjmp(state.escape) != 0) land_after_escape(state);
  state.escaping_thread = std::this_thread::get_id();
  (*state.body)();
}

void trampoline() {
  Bridge& state = bridge();
  if (state.context->is_over()) {
    // doctest comes back for ever while a subcase is due and not reached. Only this option stops it.
    state.doctest->setOption("abort-after", 1);
    state.doctest->setOption("no-breaks", true);
    state.doctest_is_spent = true;
    FAIL_CHECK("");
    return;
  }
  state.thrown_in.clear();
  const std::unique_ptr<Bridge, void (*)(Bridge*)> on_leaving{
      &state, [](Bridge* left) { left->escaping_thread = std::thread::id{}; }};
  try {
    run_body(state);
  } catch (const Cancelled&) {
    // ignored: the context knows why the case is over
  }
}

/// Not done while the program loads, as each shared library of tests has a copy of this file that is never
/// used.
void register_with_doctest() {
  doctest::registerReporter<Reporter>(reporter_name, 0, true);
  // Skipped, for a program that also runs doctest by itself.
  doctest::detail::regTest(
      doctest::detail::TestCase{trampoline, __FILE__, __LINE__, doctest::detail::TestSuite{} * ""} *
      trampoline_name * doctest::skip());
}

}  // namespace

std::vector<detail::Test> plain_doctest_tests() {
  register_with_doctest();
  const std::array arguments{"dtest", "--list-test-cases", "--no-skip", "--reporters=dtest"};
  doctest::Context{static_cast<int>(arguments.size()), arguments.data()}.run();
  return std::exchange(bridge().listed, {});
}

void filter_subcases(const DoctestFlags& flags) { bridge().flags = flags; }

bool missed_all_subcases() {
  return !bridge().entered_a_subcase && bridge().flags.filters.contains("subcase");
}

void run_under_doctest(detail::CaseContext& context, const std::function<void()>& body) {
  Bridge& state = bridge();
  if (!state.doctest || std::exchange(state.doctest_is_spent, false)) {
    register_with_doctest();
    state.doctest = std::make_unique<doctest::Context>();
    state.doctest->addFilter("reporters", reporter_name);
    state.doctest->setOption("no-skip", true);
    state.doctest->setOption("order-by", "none");
    state.doctest->setOption("case-sensitive", state.flags.case_sensitive);
    for (const auto& [name, patterns] : state.flags.filters) {
      if (name.starts_with("subcase")) state.doctest->addFilter(name.c_str(), patterns.c_str());
    }
    if (state.flags.subcase_levels >= 0)
      state.doctest->setOption("subcase-filter-levels", state.flags.subcase_levels);
  }
  state.entered_a_subcase = false;
  state.context = &context;
  state.body = &body;
  state.earlier_terminate = std::set_terminate(escape_from_destructor);
  run_alone(*state.doctest, trampoline_name);
  std::set_terminate(state.earlier_terminate);
  state.context = nullptr;
}

}  // namespace dtest
