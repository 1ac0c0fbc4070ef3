#include "doctest/bridge.hpp"

#include <cxxabi.h>

#include <csetjmp>
#include <mutex>
#include <thread>
#include <utility>

#include "backend/mpi/inflow.hpp"
#include "doctest/googletest.hpp"
#include "doctest/subcases.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "watchdog/strays.hpp"
#include "watchdog/traps.hpp"
#include "world/case_context.hpp"

#include <dtest/detail/doctest_engine.hpp>

namespace doctest {
std::ostream& operator<<(std::ostream& s, const String& in) {
  return s << dtest::detail::doctest_engine::text_of(in);
}
}  // namespace doctest

namespace dtest {
namespace {

namespace doctest_engine = detail::doctest_engine;

/// doctest calls the listener without a way to reach the case, so they meet here.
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

std::string subcase_path() { return SubcaseWalk::current().path(); }

std::string with_context(std::string text, const std::string& subcase, bool after_exception) {
  if (!subcase.empty()) text += "\nin subcase " + subcase;
  for (const std::string& context : doctest_engine::contexts(after_exception)) text += "\nwith " + context;
  return printable(text);
}

void add_stray(Finding finding) {
  finding.had_data = inflow::in_any_case();
  strays::add(finding);
}

void on_event(const doctest_engine::Event& event) {
  // A child has only the thread that forked, and another may have held the lock.
  std::unique_lock lock{bridge().mutex, std::defer_lock};
  if (!strays::in_child()) lock.lock();
  detail::CaseContext* const context = bridge().context;
  const bool is_stray = context == nullptr || !context->owns_this_thread();
  Finding finding = finding_at(event.place, Kind::assertion, "");
  finding.text = with_context(finding.site + ": " + event.text, is_stray ? "" : subcase_path(), false);
  if (is_stray && context != nullptr)
    finding.text += "\non a thread that an earlier case started, which nothing excuses";
  if (is_stray) return event.is_warning ? void() : add_stray(std::move(finding));
  if (event.is_warning) return context->add_note(std::move(finding.text));
  if (event.threw && context->is_over()) return;
  context->add_check(std::move(finding), event.is_fatal);
}

void on_subcase_start(const std::string& name, int line) {
  Bridge& state = bridge();
  std::erase_if(state.unmatched_patterns,
                [&](const std::string& pattern) { return state.flags.matches(pattern, name); });
  SubcaseWalk::current().enter(name, line);
  if (state.context != nullptr) state.context->enter_subcase(subcase_path(), line);
}

void on_exception(const std::string& text) {
  Bridge& state = bridge();
  if (!SubcaseWalk::current().is_outside()) {
    state.thrown_in = subcase_path();
    return;
  }
  const detail::Test& test = state.context->test;
  state.context->leave_with({.kind = Kind::exception,
                             .site = "uncaught",
                             .text = with_context("threw " + text, state.thrown_in, true),
                             .witness = test.no_blame,
                             .had_data = state.context->has_had_data(),
                             .location = location_of(Place{test.file.c_str(), static_cast<int>(test.line)})});
}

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

/// This is a function of its own, as the jump could clobber variables in `run_body`.
[[noreturn, gnu::noinline]] void land_after_escape(Bridge& state) {
  doctest_engine::forget_contexts();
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
    state.context->gate.raise(Gate::unmet_need);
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
  strays::open();
  doctest_engine::start({on_event, on_subcase_start, [] { SubcaseWalk::current().leave(); }, on_exception});
}

void filter_subcases(const DoctestFlags& flags) {
  bridge().flags = flags;

  doctest_engine::set_option("case-sensitive", flags.case_sensitive ? 1 : 0);
  for (const auto& [name, patterns] : flags.filters) {
    if (name.starts_with("subcase")) doctest_engine::add_filter(name.c_str(), patterns.c_str());
    if (name == "subcase") bridge().unmatched_patterns = split_patterns(patterns);
  }
  if (flags.subcase_levels >= 0) doctest_engine::set_option("subcase-filter-levels", flags.subcase_levels);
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
  if (has_more) context.gate.raise(Gate::more_subcases);
  std::set_terminate(state.earlier_terminate);
  set_context(nullptr);
}

}  // namespace dtest
