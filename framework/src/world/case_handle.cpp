#include <dtest/case_handle.hpp>

#include "backend/mpi/inflow.hpp"
#include "oracle/diagnosis/explain.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "world/team.hpp"

#include <algorithm>

namespace dtest {
namespace {

using detail::Team;

detail::CaseContext& context_of(const World& world) { return Team::of(world).context; }

}  // namespace

std::shared_ptr<void> CaseHandle::observe(CallObserver observer) const {
  return Team::of(world_).add_observer(std::move(observer));
}

std::vector<std::string> CaseHandle::exchange(const char* step, const std::string& text, Place place) const {
  return Team::of(world_).exchange({step, {}, place}, text);
}

void CaseHandle::fail(const std::string& text, Place place, Blame blame, Failure failure) const {
  detail::CaseContext& context = context_of(world_);
  Finding finding = finding_at(place, failure == Failure::assertion ? Kind::assertion : Kind::wrong_data,
                               describe(place) + ": " + text);
  if (blame == Blame::as_check) return context.add_check(std::move(finding));
  finding.witness = blame == Blame::other_ranks || context.test.no_blame;
  context.add(std::move(finding));
}

void CaseHandle::fail_for_wrong_data(const std::string& site, const std::string& text, Place place) const {
  Finding finding = finding_at(place, Kind::wrong_data, text);
  finding.site = printable_line(site);
  finding.witness = true;
  context_of(world_).add(std::move(finding));
}

void CaseHandle::fail_for_leak(const std::string& text, Place place, const std::string& resource) const {
  Finding finding = finding_at(place, Kind::leak, describe(place) + ": " + text);
  if (!resource.empty()) finding.site = printable_line(resource);
  finding.known = context_of(world_).services.defects.of_leak(resource, world_.size());
  context_of(world_).add(std::move(finding));
}

void CaseHandle::skip_unsupported(const std::string& reason) const {
  context_of(world_).skip_unsupported(reason);
}
bool CaseHandle::backend_has(const Call& call) const {
  const Team& team = Team::of(world_);
  const CommSetup unforced{.mode = team.setup.mode, .options = team.setup.options};
  return !team.context.services.backend.why_unsupported(call, team.size(), unforced);
}
void CaseHandle::require_outside_sections(std::string_view what) const {
  context_of(world_).dispatcher.require_outside(what);
}
void CaseHandle::renew_deadline() const { context_of(world_).services.recorder.renew_deadline(); }
void CaseHandle::promise_own_stream() const { context_of(world_).keeps_to_own_stream = true; }
void CaseHandle::record(const Call& call, Place place) const {
  context_of(world_).services.recorder.record({"", call, place});
}

bool CaseHandle::finds_wrong_data(const std::function<void()>& body) const {
  auto& count = context_of(world_).count;
  const auto outer = std::exchange(count, detail::CaseContext::Count{});
  const auto on_leaving = [&](auto* inner) { *inner = outer; };
  const std::unique_ptr<std::decay_t<decltype(count)>, decltype(on_leaving)> guard{&count, on_leaving};
  body();
  return count->wrong > 0;
}

bool CaseHandle::has_failed() const { return context_of(world_).services.recorder.has_findings(); }
bool CaseHandle::is_unwinding() const { return context_of(world_).is_unwinding(); }
Runtime& CaseHandle::runtime() const { return context_of(world_).services.runtime; }
bool CaseHandle::shares_devices() const { return context_of(world_).services.shared_devices; }
std::uint64_t CaseHandle::next_seed() const { return combine(world_.seed(), Team::of(world_).next_trial()); }
std::uint64_t CaseHandle::allocation_mark() const {
  return context_of(world_).services.runtime.pool().next_number();
}

std::size_t CaseHandle::bytes_held_since(std::uint64_t mark) const {
  return context_of(world_).services.runtime.pool().bytes_held_since(mark);
}

long double element_at(View values, std::size_t index) {
  const Format format = format_of(values.dtype);
  const u64 bits = load(format, values.data, index);
  if (format.is_float) return decode_float(format, bits);
  return format.is_signed ? static_cast<long double>(static_cast<std::int64_t>(extend(format, bits)))
                          : static_cast<long double>(bits);
}

std::string show_element(View values, std::size_t index) {
  const Format format = format_of(values.dtype);
  return oracle::show_value(format, load(format, values.data, index));
}

void* detail::suite_state(const std::type_info& type, std::shared_ptr<void> (*make)(World&)) {
  World& world = current_world();
  SuiteStates& states = Team::of(world).context.services.suite_states;
  const auto ranks = static_cast<std::size_t>(world.size());
  const auto found = std::ranges::find_if(states.entries, [&](const SuiteStates::Entry& entry) {
    return entry.type == type && entry.ranks == ranks;
  });
  if (found != states.entries.end()) {
    if (inflow::in_any_case()) inflow::note();  // The state may hold what an earlier case received.
    return found->state.get();
  }

  Pool& pool = Team::of(world).context.services.runtime.pool();
  const u64 first_block = pool.next_number();
  std::shared_ptr<void> made = make(world);
  pool.excuse_since(first_block);
  return states.entries.emplace_back(SuiteStates::Entry{type, ranks, std::move(made)}).state.get();
}

}  // namespace dtest
