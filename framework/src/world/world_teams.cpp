// World's methods that make, halt and end communicators.
#include <algorithm>
#include <chrono>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/mpi/library.hpp"
#include "core/comm_options.hpp"
#include "util/errors.hpp"
#include "util/hash.hpp"
#include "util/poll.hpp"
#include "world/team.hpp"

namespace dtest {
namespace {

using detail::Team;

using Connect = std::function<std::unique_ptr<Communicator>(MPI_Comm members, const CommSetup&)>;

constexpr const char* shrink_step = "shrink()";

struct Membership {
  int colour;  ///< Negative for none.
  int key;
  u64 agreement = 0;  ///< Stands for the arguments that must be the same on all ranks.
};

std::unique_ptr<World> derive(Team& parent, const Step& step, Membership membership,
                              const CommOptions& changes, const Connect& connect) {
  detail::CaseContext& context = parent.context;
  context.dispatcher.require_outside(step.name);
  if (!parent.is_whole()) static_cast<void>(parent.communicator());
  if (parent.halt == Team::Halt::suspended ||
      (parent.halt == Team::Halt::stranded && step.name != std::string_view{shrink_step}))
    parent.require_running();
  if (changes.cta_policy == cta_policy_zero) parent.skip_without(Extension::copy_engines);
  if (changes.unique_ids) parent.skip_without(Extension::scalable_start);
  CommSetup setup = parent.setup;
  setup.options = overlaid(setup.options, changes);
  check_comm_options(setup.options);
  for (const auto& [key, value] : changes.own) {
    if (!context.services.backend.heeds(key))
      parent.skip_for(fmt::format("{} has no option {}", context.services.library.name, key));
  }
  if (!parent.gate(step, membership.agreement)) return nullptr;

  const u64 key = combine(combine(~parent.key(), parent.next_child()), static_cast<u64>(membership.colour));
  std::unique_ptr<Team> team;
  context.dispatcher.guarded(parent, step, [&] {
    MPI_Comm members = MPI_COMM_NULL;
    check_mpi(PMPI_Comm_split(parent.control(), membership.colour < 0 ? MPI_UNDEFINED : membership.colour,
                              membership.key, &members),
              "MPI_Comm_split");
    if (members != MPI_COMM_NULL) team = std::make_unique<Team>(context, setup, members, key);
    const auto began = std::chrono::steady_clock::now();
    std::unique_ptr<Communicator> made = connect(members, setup);
    if (team)
      team->start_microseconds =
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began).count();
    const auto place = [](const auto& owner) {
      return owner ? fmt::format("rank {} of {}", owner->rank(), owner->size()) : "no member";
    };
    if (place(made) != place(team)) {
      context.leave_with({.kind = Kind::exception,
                          .site = describe(step.place),
                          .text = fmt::format("{}: the library made it {}, and not {}", describe(step),
                                              place(made), place(team)),
                          .witness = true,
                          .location = location_of(step.place)});
    }
    if (team) team->adopt(std::move(made));
  });
  return team && context.proceed() ? std::make_unique<World>(std::move(team)) : nullptr;
}

/// Checks a list of ranks, and returns its hash.
u64 checked(const std::vector<int>& ranks, int size, const Step& step) {
  const bool in_range = std::ranges::all_of(ranks, [&](int rank) { return rank >= 0 && rank < size; });
  if (ranks.empty() || !in_range || std::set(ranks.begin(), ranks.end()).size() < ranks.size()) {
    throw Error(fmt::format("{}: it needs one or more different ranks from 0 to {}, not {{{}}}",
                            describe(step), size - 1, fmt::join(ranks, ", ")));
  }
  u64 hash = 0;
  for (const int rank : ranks) hash = combine(hash, static_cast<u64>(rank));
  return hash;
}

/// A step of a communicator's life that all its ranks take.
void change_state(Team& team, const Step& step, Extension extension, void (Communicator::*change)(),
                  Team::Halt halt) {
  team.skip_without(extension);
  Communicator& communicator = team.communicator();
  if (!team.gate(step)) return;
  team.context.dispatcher.guarded(team, step, [&] { (communicator.*change)(); });
  team.halt = halt;
}

}  // namespace

std::unique_ptr<World> World::split(int colour, int key, const CommOptions& changes, Place place) {
  return derive(*team_, {"split()", {}, place, true}, {colour, key}, changes,
                [&](MPI_Comm members, const CommSetup& setup) {
                  return team_->communicator().split(colour, key, members, setup);
                });
}

std::unique_ptr<World> World::subgroup(const std::vector<int>& ranks, const CommOptions& changes,
                                       Place place) {
  const Step step{"subgroup()", {}, place, true};
  const auto own = std::ranges::find(ranks, rank());
  const Membership membership{own == ranks.end() ? -1 : 0, static_cast<int>(own - ranks.begin()),
                              checked(ranks, size(), step)};
  return derive(*team_, step, membership, changes, [&](MPI_Comm members, const CommSetup& setup) {
    return members == MPI_COMM_NULL ? nullptr : team_->context.services.backend.connect(members, setup);
  });
}

std::unique_ptr<World> World::shrink(const std::vector<int>& excluded, const CommOptions& changes,
                                     Place place) {
  const Step step{shrink_step, {}, place, true};
  const Membership membership{std::ranges::count(excluded, rank()) > 0 ? -1 : 0, rank(),
                              checked(excluded, size(), step)};
  if (const auto reason = team_->context.services.backend.why_lacking(Feature::shrink))
    team_->context.skip_unsupported(*reason);
  return derive(*team_, step, membership, changes, [&](MPI_Comm members, const CommSetup& setup) {
    const auto shrink =
        team_->halt == Team::Halt::stranded ? &Communicator::abort_and_shrink : &Communicator::shrink;
    return members == MPI_COMM_NULL ? nullptr : (team_->communicator().*shrink)(excluded, members, setup);
  });
}

std::unique_ptr<World> World::grow(World* part, const CommOptions& changes, Place place) {
  const Step step{"grow()", {}, place, true};
  team_->skip_without(Extension::grow);
  if (part != nullptr) part->team_->require_running();
  std::vector<std::string> parts = team_->exchange(step, part == nullptr ? "" : std::to_string(part->seed()));
  const bool has_newcomers = std::erase(parts, "") > 0;
  if (!has_newcomers || std::set(parts.begin(), parts.end()).size() != 1 ||
      (part != nullptr && part->size() != std::ssize(parts)))
    throw Error(
        fmt::format("{}: all ranks of one smaller World must pass it, and the others null", describe(step)));
  return derive(*team_, step, {0, part == nullptr ? size() + rank() : part->rank()}, changes,
                [&](MPI_Comm members, const CommSetup& setup) {
                  return team_->context.services.backend.grow(
                      part == nullptr ? nullptr : &part->team_->communicator(), members, setup);
                });
}

void World::abort() {
  team_->require_made_by_test("abort()");
  team_->context.services.recorder.record({"abort()"});
  team_->context.dispatcher.forget(*team_);
  team_->abort();
}

void World::strand(const std::vector<int>& lost, const std::function<void()>& body, Place place) {
  const Step step{"strand()", {}, place};
  team_->require_made_by_test("strand()");
  const u64 agreement = checked(lost, size(), step);
  team_->skip_without(Extension::abort_and_shrink);
  detail::Dispatcher& dispatcher = team_->context.dispatcher;
  detail::Script script = dispatcher.transcribe(body);
  if (script.empty() ||
      !std::ranges::all_of(script, [&](const detail::Action& action) { return action.team == team_.get(); }))
    throw Error(
        fmt::format("{}: the body must make collectives on this World, and nothing else", describe(step)));
  if (!team_->gate(step, agreement)) return;
  team_->halt = Team::Halt::stranded;
  if (std::ranges::count(lost, rank()) > 0) return;
  dispatcher.guarded(*team_, step, [&] {
    detail::CancelGrace cancel_grace{team_->context.services.recorder};
    for (detail::Action& action : script) {
      action.operation.stream = team_->context.services.runtime.stream(0);
      team_->communicator().start(action.operation);
      poll([&] {
        if (cancel_grace.is_over()) throw Cancelled{};
        return team_->communicator().test();
      });
    }
  });
}

void World::revoke(Place place) {
  team_->require_made_by_test("revoke()");
  if (team_->halt != Team::Halt::stranded) team_->require_running();
  change_state(*team_, {"revoke()", {}, place}, Extension::revoke, &Communicator::revoke,
               Team::Halt::revoked);
}

void World::suspend(Place place) {
  team_->require_made_by_test("suspend()");
  team_->require_running();
  change_state(*team_, {"suspend()", {}, place}, Extension::suspend, &Communicator::suspend,
               Team::Halt::suspended);
}

void World::resume(Place place) {
  team_->require_made_by_test("resume()");
  if (team_->halt != Team::Halt::suspended)
    throw Error(fmt::format("resume() at {}: the World is not suspended", describe(place)));
  change_state(*team_, {"resume()", {}, place}, Extension::suspend, &Communicator::resume, Team::Halt::none);
}

}  // namespace dtest
