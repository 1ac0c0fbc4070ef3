// World's methods that make and end communicators.
#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/mpi/library.hpp"
#include "core/comm_options.hpp"
#include "util/hash.hpp"
#include "world/team.hpp"

namespace dtest {
namespace {

using detail::Team;

using Connect = std::function<std::unique_ptr<Communicator>(MPI_Comm members, const CommSetup&)>;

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
  CommSetup setup = parent.setup;
  setup.options = overlaid(setup.options, changes);
  check_comm_options(setup.options);
  if (!parent.gate(step, membership.agreement)) return nullptr;

  const u64 key = combine(combine(~parent.key(), parent.next_child()), static_cast<u64>(membership.colour));
  std::unique_ptr<Team> team;
  context.dispatcher.guarded(parent, step, [&] {
    MPI_Comm members = MPI_COMM_NULL;
    check_mpi(PMPI_Comm_split(parent.control(), membership.colour < 0 ? MPI_UNDEFINED : membership.colour,
                              membership.key, &members),
              "MPI_Comm_split");
    if (members != MPI_COMM_NULL) team = std::make_unique<Team>(context, setup, members, key);
    std::unique_ptr<Communicator> made = connect(members, setup);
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

void require_made_by_test(const Team& team, const char* what) {
  team.context.dispatcher.require_outside(what);
  if (team.is_whole())
    throw Error(
        fmt::format("{} is for a World from split, subgroup or shrink: later cases use this one", what));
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
  const Step step{"shrink()", {}, place, true};
  const Membership membership{std::ranges::count(excluded, rank()) > 0 ? -1 : 0, rank(),
                              checked(excluded, size(), step)};
  if (const auto reason = team_->context.services.backend.why_lacking(Feature::shrink))
    team_->context.skip_unsupported(*reason);
  return derive(*team_, step, membership, changes, [&](MPI_Comm members, const CommSetup& setup) {
    return members == MPI_COMM_NULL ? nullptr : team_->communicator().shrink(excluded, members, setup);
  });
}

void World::abort() {
  require_made_by_test(*team_, "abort()");
  team_->context.services.recorder.record({"abort()"});
  team_->context.dispatcher.forget(*team_);
  team_->abort();
}

void World::register_buffer(View buffer, Place place) {
  require_made_by_test(*team_, "register_buffer()");
  detail::CaseContext& context = team_->context;
  if (const auto reason = context.services.backend.why_lacking(Feature::registration))
    context.skip_unsupported(*reason);
  const Step step{"register_buffer()", {}, place};
  Communicator& communicator = team_->communicator();
  // All ranks must use registered buffers, or none.
  if (team_->gate(step) && buffer.count > 0)
    context.dispatcher.guarded(*team_, step, [&] { communicator.register_buffer(buffer); });
}

}  // namespace dtest
