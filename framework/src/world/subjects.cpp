// What the tests of a user's own collective need of the running job.
#include <algorithm>

#include <dtest/trial.hpp>

#include "backend/mpi/inflow.hpp"
#include "world/team.hpp"

namespace dtest::detail {
namespace {

KeptSubject& slot_of(const CaseContext& context) {
  return context.services.kept_subjects[{context.test.subject, context.group.size(), context.variant}];
}

}  // namespace

std::shared_ptr<void> take_subject(World& world) {
  const Team& team = Team::of(world);
  if (!team.is_whole()) return nullptr;
  const CaseContext& context = team.context;
  KeptSubject kept = std::exchange(slot_of(context), {});
  if (kept.communicator != context.services.communicators.serial_of(context.group, context.variant))
    return nullptr;
  if (kept.object && world.size() > 1) inflow::note();  // It may hold what an earlier case received.
  return std::move(kept.object);
}

void keep_subject(World& world, std::shared_ptr<void> subject) {
  Team& team = Team::of(world);
  CaseContext& context = team.context;
  if (!team.is_whole() || context.ends_subject) return;
  const bool ends = context.services.recorder.has_findings() || context.live_teams > 0 ||
                    context.dispatcher.has_graphs() || team.has_observers();
  const auto answers = team.exchange({"the end of the calls"}, ends ? "ends" : "");
  if (answers.empty() || std::ranges::count(answers, "ends") > 0) return;
  slot_of(context) = {context.services.communicators.serial_of(context.group, context.variant),
                      std::move(subject)};
}

bool check_own_arithmetic(World& world, const Call& call, Layout layout,
                          const std::function<void(const Trial&)>& run) {
  Team& team = Team::of(world);
  CaseContext& context = team.context;
  Services& services = context.services;
  if (team.semantics(call) == all_promised) return false;
  context.own_arithmetic = true;
  std::optional<Trial> trial{std::in_place, world, call, Pattern::special, layout};
  context.own_arithmetic = false;
  const u64 earlier = context.library_reductions;
  run(*trial);
  services.paths.read();
  const Backend& backend = services.backend;
  const bool may_have_lent =
      context.library_reductions > earlier || services.borrowers.contains(context.test.subject);
  const bool library_promises =
      backend.reports_paths() && backend.blind_spot().empty() &&
      backend.semantics_on(services.paths.paths(), call, world.size()) == all_promised;
  const auto answers =
      team.exchange({"comparing the library's paths"}, may_have_lent && !library_promises ? "lent" : "");
  if (std::ranges::count(answers, "lent") == 0) {
    trial->verify();
    return true;
  }
  context.checks_waived = true;
  trial.reset();
  context.checks_waived = false;
  return false;
}

}  // namespace dtest::detail
