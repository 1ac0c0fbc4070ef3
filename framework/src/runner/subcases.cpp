#include "runner/subcases.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include "core/hash.hpp"
#include "core/text.hpp"
#include "runner/doctest_implementation.hpp"
#include "runner/registry.hpp"

namespace dtest {
namespace {

/// A file's hash, a line, and the order within that line.
using SourcePlace = std::tuple<std::uint64_t, int, int>;

std::set<SourcePlace>& subcase_sites() {
  static std::set<SourcePlace> sites;
  return sites;
}

SourcePlace start_of(const Test& test) {
  return {detail::hash_file_name(test.file.c_str()), static_cast<int>(test.line), -1};
}

/// A test is taken to last until the next one of its file begins.
SourcePlace end_of(const Test& test) {
  static const std::set<SourcePlace> starts = [] {
    std::set<SourcePlace> all;
    for (const Test& each : tests_as_written()) all.insert(start_of(each));
    return all;
  }();
  const SourcePlace start = start_of(test);
  const SourcePlace end_of_file{std::get<0>(start), std::numeric_limits<int>::max(), 0};
  const auto next = starts.upper_bound(start);
  return next == starts.end() ? end_of_file : std::min(*next, end_of_file);
}

/// False for a site in a helper, as nothing is known of what comes after that.
bool is_last_in(const Test& test, const detail::SubcaseSite& site) {
  const SourcePlace here{site.file, site.line, site.order};
  const SourcePlace end = end_of(test);
  const auto next = subcase_sites().upper_bound(here);
  return start_of(test) < here && here < end && (next == subcase_sites().end() || end < *next);
}

}  // namespace

detail::SubcaseSite detail::add_subcase_site(SubcaseSite site) {
  subcase_sites().emplace(site.file, site.line, site.order);
  return site;
}

detail::Subcase::Subcase(const doctest::String& name, bool is_literal, const char* file,
                         const SubcaseSite& site)
    : file_(file), site_(site), is_literal_(is_literal) {
  if (!SubcaseWalk::current().is_finished({name.c_str(), name.size()}, site.line))
    running_ = static_cast<bool>(inner_.emplace(name, file, site.line));
}

detail::Subcase::~Subcase() {
  if (running_) SubcaseWalk::current().note_early_exit(site_, is_literal_);
}

void detail::Subcase::leave() {
  if (!std::exchange(running_, false)) return;
  DOCTEST_ADD_FAIL_CHECK_AT(file_, site_.line,
                            "a break in a SUBCASE cannot end the loop around it; use a flag");
}

SubcaseWalk& SubcaseWalk::current() {
  static auto* const walk = new SubcaseWalk;
  return *walk;
}

void SubcaseWalk::begin_case(const Test& test) {
  test_ = &test;
  starts_afresh_ = false;
  doctest_engine::forget_subcases();
  if (!entered_.empty()) entered_ = finished_ = {};
}

void SubcaseWalk::begin_pass() {
  const std::scoped_lock lock{mutex_};
  open_.clear();
  made_progress_ = std::exchange(starts_afresh_, false);
  exit_may_hide_ = false;
  around_exit_.reset();
}

bool SubcaseWalk::advance() {
  if (!made_progress_) return false;
  if (doctest_engine::has_subcase_due()) return true;
  if (!around_exit_ || !exit_may_hide_) return false;
  finished_ = entered_;
  for (const Level& level : *around_exit_) finished_.erase(level.key);
  doctest_engine::forget_subcases();
  return starts_afresh_ = true;
}

bool SubcaseWalk::missed_due_subcase() const { return !made_progress_ && doctest_engine::has_subcase_due(); }

std::uint64_t SubcaseWalk::key_of(std::string_view name, int line) const {
  return combine(hash_text(name, open_.empty() ? 0 : open_.back().key), static_cast<u64>(line));
}

void SubcaseWalk::enter(std::string name, int line) {
  const std::uint64_t key = key_of(name, line);
  made_progress_ |= entered_.insert(key).second;
  const std::scoped_lock lock{mutex_};
  open_.push_back({std::move(name), key});
}

void SubcaseWalk::leave() {
  const std::scoped_lock lock{mutex_};
  if (!open_.empty()) open_.pop_back();
}

bool SubcaseWalk::is_finished(std::string_view name, int line) const {
  return !finished_.empty() && finished_.contains(key_of(name, line));
}

// An early exit leaves each enclosing subcase too, the innermost first.
void SubcaseWalk::note_early_exit(const detail::SubcaseSite& site, bool is_literal) {
  if (open_.empty() || test_ == nullptr) return;  // The program runs doctest by itself.
  if (around_exit_) {
    exit_may_hide_ |= !is_literal;
    return;
  }
  around_exit_.emplace(open_.begin(), open_.end() - 1);
  exit_may_hide_ = !is_literal || !is_last_in(*test_, site);
}

std::string SubcaseWalk::path() const {
  const std::scoped_lock lock{mutex_};
  std::string text;
  for (const Level& level : open_) text += (&level == open_.data() ? "" : " > ") + level.name;
  return printable_line(text);
}

}  // namespace dtest
