#include "runner/doctest_bridge.hpp"

#include <cxxabi.h>

#include <csetjmp>
#include <mutex>
#include <sstream>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "backend/mpi/inflow.hpp"
#include "control/strays.hpp"
#include "control/traps.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "runner/case_context.hpp"
#include "runner/doctest_implementation.hpp"
#include "runner/googletest.hpp"
#include "runner/subcases.hpp"

namespace doctest {
std::ostream& operator<<(std::ostream& s, const String& in) { return s.write(in.c_str(), in.size()); }
}  // namespace doctest

namespace dtest {
namespace {

/// doctest calls the reporter without a way to reach the case, so they meet here.
struct Bridge {
  DoctestFlags flags;
  std::vector<std::string> unmatched_patterns;

  std::mutex mutex;  ///< For `context`, which other threads read.
  detail::CaseContext* context = nullptr;
  std::string thrown_in;  ///< The subcase that an exception is leaving.

  std::jmp_buf escape{};
  std::atomic<std::thread::id> escaping_thread;  ///< Set while `escape` is valid.
  std::exception_ptr escaped;
  std::terminate_handler earlier_terminate = nullptr;
};

Bridge& bridge() {
  static auto* const instance = new Bridge;  // Static destructors may assert too.
  return *instance;
}

/// INFOs that an escape left on this thread's list. They point to frames that are gone.
thread_local int dead_contexts = 0;

std::string whole(const doctest::String& text) { return {text.c_str(), text.size()}; }

std::string subcase_path() { return SubcaseWalk::current().path(); }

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

void add_stray(Finding finding) {
  finding.had_data = inflow::in_any_case();
  strays::add(finding);
}

/// `threw` tells that the expression threw, as it does when the case ends inside it.
void report(doctest::assertType::Enum severity, const char* file, int line, const std::string& text,
            bool threw) {
  const bool is_note = (severity & doctest::assertType::is_warn) != 0;
  const std::string site = describe(Place{file, line});
  // A child has only the thread that forked, and another may have held the lock.
  std::unique_lock lock{bridge().mutex, std::defer_lock};
  if (!strays::in_child()) lock.lock();
  detail::CaseContext* const context = bridge().context;
  const bool is_stray = context == nullptr || !context->owns_this_thread();
  Finding finding{Kind::assertion, site,
                  with_context(site + ": " + text, is_stray ? "" : subcase_path(), false)};
  if (is_stray && context != nullptr)
    finding.text += "\non a thread that an earlier case started, which nothing excuses";
  if (is_stray) return is_note ? void() : add_stray(std::move(finding));
  if (is_note) return context->add_note(std::move(finding.text));
  if (threw && context->is_over()) return;
  context->add_check(std::move(finding), (severity & doctest::assertType::is_require) != 0);
}

class Reporter final : public doctest::IReporter {
 public:
  void subcase_start(const doctest::SubcaseSignature& subcase) override {
    Bridge& state = bridge();
    const std::string name = whole(subcase.m_name);
    const auto folded = [&](const std::string& text) {
      return state.flags.case_sensitive ? text : lower_case(text);
    };
    std::erase_if(state.unmatched_patterns,
                  [&](const std::string& pattern) { return matches_glob(folded(pattern), folded(name)); });
    SubcaseWalk::current().enter(name, subcase.m_line);
    if (state.context != nullptr) state.context->enter_subcase(subcase_path(), subcase.m_line);
  }

  void subcase_end() override { SubcaseWalk::current().leave(); }

  // doctest calls this from the innermost subcase that an exception leaves, and again when it has the text.
  void test_case_exception(const doctest::TestCaseException& exception) override {
    Bridge& state = bridge();
    if (!SubcaseWalk::current().is_outside()) {
      state.thrown_in = subcase_path();
      return;
    }
    state.context->leave_with(
        {.kind = Kind::exception,
         .site = "uncaught",
         .text = with_context("threw " + whole(exception.error_string), state.thrown_in, true),
         .witness = state.context->test.no_blame,
         .had_data = state.context->has_had_data()});
  }

  void log_assert(const doctest::AssertData& data) override {
    if (data.m_failed) report(data.m_at, data.m_file, data.m_line, describe_assertion(data), data.m_threw);
  }

  void log_message(const doctest::MessageData& data) override {
    report(data.m_severity, data.m_file, data.m_line, whole(data.m_string), false);
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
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
  while (!SubcaseWalk::current().is_outside()) SubcaseWalk::current().leave();
  if (state.escaped) std::rethrow_exception(std::exchange(state.escaped, nullptr));
  throw Error("an exception out of a destructor or a noexcept function");
}

/// Stack traces end at this name.
[[gnu::noinline]] void run_body(Bridge& state, const std::function<void()>& body) {
  if (setjmp(state.escape) != 0) land_after_escape(state);
  state.escaping_thread = std::this_thread::get_id();
  body();
}

void run_pass(Bridge& state, const std::function<void()>& body) {
  state.thrown_in.clear();
  SubcaseWalk::current().begin_pass();
  doctest_engine::run_pass([&] {
    const std::unique_ptr<Bridge, void (*)(Bridge*)> on_leaving{
        &state, [](Bridge* left) { left->escaping_thread = std::thread::id{}; }};
    try {
      run_body(state, body);
    } catch (const Cancelled&) {
      // ignored: the context knows why the case is over
    }
  });
  googletest::News news = googletest::take_news();
  for (Finding& finding : news.failures) state.context->add_check(std::move(finding));
  if (news.skip && !state.context->is_over() && !strays::in_child()) {
    state.context->raise(detail::CaseContext::unmet_need);
    state.context->end(Ending::skipped, *news.skip);
  }
  // A child that comes back from the test would go on as a second copy of the rank.
  if (strays::in_child()) traps::exit_now(state.context->is_over() ? exit_code::failed : exit_code::passed);
}

void set_context(detail::CaseContext* context) {
  const std::scoped_lock lock{bridge().mutex};
  bridge().context = context;
}

}  // namespace

void take_over_doctest() {
  static auto* const reporter = new Reporter;
  strays::open();
  doctest_engine::start(*reporter);
}

std::vector<detail::Test> plain_doctest_tests() {
  std::vector<detail::Test> tests;
  for (const doctest::detail::TestCase* data : doctest_engine::registered_tests()) {
    tests.push_back(detail::from_doctest(*data));
    tests.back().body = [run = data->m_test](World&, auto*) { run(); };
  }
  return tests;
}

void filter_subcases(const DoctestFlags& flags) {
  bridge().flags = flags;
  doctest::Context& options = doctest_engine::options();
  options.setOption("case-sensitive", flags.case_sensitive);
  for (const auto& [name, patterns] : flags.filters) {
    if (name.starts_with("subcase")) options.addFilter(name.c_str(), patterns.c_str());
    if (name == "subcase") bridge().unmatched_patterns = split_patterns(patterns);
  }
  if (flags.subcase_levels >= 0) options.setOption("subcase-filter-levels", flags.subcase_levels);
}

bool missed_all_subcases() {
  return !SubcaseWalk::current().has_entered() && bridge().flags.filters.contains("subcase");
}

std::vector<std::string> unmatched_subcase_patterns() { return bridge().unmatched_patterns; }

void collect_googletest_strays() {
  for (Finding& finding : googletest::take_news().failures) add_stray(std::move(finding));
}

void run_under_doctest(detail::CaseContext& context, const std::function<void()>& body) {
  Bridge& state = bridge();
  SubcaseWalk& walk = SubcaseWalk::current();
  collect_googletest_strays();
  set_context(&context);
  state.earlier_terminate = std::set_terminate(escape_from_destructor);
  bool has_more = true;
  while (has_more && !context.is_over()) {
    run_pass(state, body);
    if (walk.missed_due_subcase()) {
      context.add({Kind::assertion, "subcase not entered",
                   "a subcase that an earlier pass through the test had come to was not reached again"});
    }
    has_more = walk.advance(context.is_over());
  }
  if (has_more) context.raise(detail::CaseContext::more_subcases);
  std::set_terminate(state.earlier_terminate);
  set_context(nullptr);
}

}  // namespace dtest
