#include <dtest/case_handle.hpp>

#include <dtest/trial.hpp>

#include "backend/mpi/inflow.hpp"
#include "oracle/diagnosis/explain.hpp"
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

void CaseHandle::fail_for_leak(const std::string& text, Place place, const std::string& resource) const {
  Finding finding = finding_at(place, Kind::leak, describe(place) + ": " + text);
  if (!resource.empty()) finding.site = printable_line(resource);
  finding.known = context_of(world_).services.defects.of_leak(resource, world_.size());
  context_of(world_).add(std::move(finding));
}

void CaseHandle::skip_unsupported(const std::string& reason) const {
  context_of(world_).skip_unsupported(reason);
}
void CaseHandle::require_outside_sections(std::string_view what) const {
  context_of(world_).dispatcher.require_outside(what);
}
void CaseHandle::renew_deadline() const { context_of(world_).services.recorder.renew_deadline(); }
void CaseHandle::promise_own_stream() const { context_of(world_).keeps_to_own_stream = true; }
bool CaseHandle::is_unwinding() const { return context_of(world_).is_unwinding(); }
bool CaseHandle::shares_devices() const { return context_of(world_).services.shared_devices; }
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

bool detail::check_own_arithmetic(World& world, const Call& call, Layout layout, const Attempt& attempt) {
  Team& team = Team::of(world);
  CaseContext& context = team.context;
  const Backend& backend = context.services.backend;
  const Semantics whole = backend.semantics_on({}, call, world.size());
  if (team.semantics(call) == whole || !backend.blind_spot().empty()) return false;
  context.own_arithmetic = true;
  std::optional<Trial> trial{std::in_place, world, call, Pattern::special, layout};
  context.own_arithmetic = false;
  attempt(world, *trial, call);
  context.services.paths.read();
  const bool in_switch = backend.semantics_on(context.services.paths.paths(), call, world.size()) != whole;
  const auto answers = team.exchange({"comparing the library's paths"}, in_switch ? "switch" : "");
  if (std::ranges::count(answers, "switch") == 0) {
    trial->verify();
    return true;
  }
  context.checks_waived = true;
  trial.reset();
  context.checks_waived = false;
  return false;
}

}  // namespace dtest
