#include "doctest/subcases.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "plan/registry.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

#include <dtest/detail/doctest_engine.hpp>

namespace dtest {
namespace {

/// A file's hash, a line, and the order within that line.
using SourcePlace = std::tuple<std::uint64_t, int, int>;

std::map<SourcePlace, detail::SubcaseHost>& subcase_sites() {
  static std::map<SourcePlace, detail::SubcaseHost> sites;
  return sites;
}

SourcePlace start_of(const Test& test) {
  return {detail::hash_file_name(test.file.c_str()), static_cast<int>(test.line), -1};
}

const std::set<SourcePlace>& starts_of_tests() {
  static const std::set<SourcePlace> starts = [] {
    std::set<SourcePlace> all;
    for (const Test& each : tests_as_written()) all.insert(start_of(each));
    return all;
  }();
  return starts;
}

bool has_tests(std::uint64_t file) {
  const auto first = starts_of_tests().lower_bound({file, 0, 0});
  return first != starts_of_tests().end() && std::get<0>(*first) == file;
}

/// Whether the source has a SUBCASE that the test could come to after this place in its own body. A test is
/// taken to last until the next one begins. It may call a lambda of its own, or a helper of its file or of a
/// header.
bool may_have_subcase_after(const Test& test, const SourcePlace& place) {
  const SourcePlace start = start_of(test);
  const auto next = starts_of_tests().upper_bound(start);
  return std::ranges::any_of(subcase_sites(), [&](const auto& entry) {
    const auto& [site, host] = entry;
    const std::uint64_t file = std::get<0>(site);
    if (host == detail::SubcaseHost::helper) return file == std::get<0>(start) || !has_tests(file);
    const bool is_own =
        file == std::get<0>(start) && start < site && (next == starts_of_tests().end() || site < *next);
    return is_own && (host == detail::SubcaseHost::lambda || place < site);
  });
}

}  // namespace

detail::SubcaseSite detail::add_subcase_site(SubcaseSite site) {
  subcase_sites()[{site.file, site.line, site.order}] = site.host;
  return site;
}

bool detail::come_to_subcase(std::string_view name, const SubcaseSite& site) {
  return SubcaseWalk::current().come_to(name, site);
}

void detail::leave_subcase_early(const SubcaseSite& site, bool has_literal_name) {
  SubcaseWalk::current().note_early_exit(site, has_literal_name);
}

SubcaseWalk& SubcaseWalk::current() {
  static auto* const walk = new SubcaseWalk;
  return *walk;
}

void SubcaseWalk::begin_case(const Test& test) {
  test_ = &test;
  starts_afresh_ = false;
  detail::doctest_engine::forget_subcases();
  if (!entered_.empty()) entered_ = finished_ = {};
}

void SubcaseWalk::begin_pass() {
  const std::scoped_lock lock{mutex_};
  open_.clear();
  made_progress_ = std::exchange(starts_afresh_, false);
  exit_may_hide_ = false;
  around_exit_.reset();
  last_seen_.reset();
}

bool SubcaseWalk::advance(bool was_skipped) {
  if (!made_progress_) return false;
  if (detail::doctest_engine::has_subcase_due()) return true;
  if (was_skipped && !around_exit_ && last_seen_) {
    around_exit_.emplace();
    exit_may_hide_ = may_have_subcase_after(*test_, {last_seen_->file, last_seen_->line, last_seen_->order});
  }
  if (!around_exit_ || !exit_may_hide_) return false;
  finished_ = entered_;
  for (const Level& level : *around_exit_) finished_.erase(level.key);
  detail::doctest_engine::forget_subcases();
  return starts_afresh_ = true;
}

bool SubcaseWalk::missed_due_subcase() const {
  return !made_progress_ && detail::doctest_engine::had_subcase_due();
}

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

bool SubcaseWalk::come_to(std::string_view name, const detail::SubcaseSite& site) {
  last_seen_ = site;
  return finished_.empty() || !finished_.contains(key_of(name, site.line));
}

// An early exit leaves each enclosing subcase too, the innermost first.
void SubcaseWalk::note_early_exit(const detail::SubcaseSite& site, bool has_literal_name) {
  if (open_.empty() || test_ == nullptr) return;  // The program runs doctest by itself.
  if (around_exit_) {
    exit_may_hide_ |= !has_literal_name;
    return;
  }
  around_exit_.emplace(open_.begin(), open_.end() - 1);
  exit_may_hide_ = !has_literal_name || site.host != detail::SubcaseHost::test ||
                   may_have_subcase_after(*test_, {site.file, site.line, site.order});
}

std::string SubcaseWalk::path() const {
  const std::scoped_lock lock{mutex_};
  std::string text;
  for (const Level& level : open_) text += (&level == open_.data() ? "" : " > ") + level.name;
  return printable_line(text);
}

}  // namespace dtest
