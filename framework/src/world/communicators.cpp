#include "world/communicators.hpp"

#include <fmt/format.h>

#include "core/coverage.hpp"
#include "core/json.hpp"
#include "platform/vendor.hpp"
#include "util/errors.hpp"
#include "util/parse.hpp"

namespace dtest {

template <class Action>
auto Communicators::guarded(const Step& step, Action action) {
  recorder_.record(step);
  const ActivityScope activity{recorder_, Activity::library};
  try {
    return action();
  } catch (const DeviceLost& error) {
    watchdog_.fail(Fault::Cause::crash, error.what());
  } catch (const Error& error) {
    watchdog_.fail(Fault::Cause::error, error.what());
  }
}

CommSetup Communicators::setup_of(Variant variant) const {
  CommSetup setup{scope_.modes.at(variant.mode),
                  variant.algorithm == 0 ? "" : scope_.algorithms.at(variant.algorithm),
                  variant.protocol == 0 ? "" : scope_.protocols.at(variant.protocol), options_};
  setup.options.blocking = is_blocking(setup.mode);
  return setup;
}

MPI_Comm Communicators::control(Group group) {
  if (const auto found = control_.find(group.size()); found != control_.end()) return found->second;
  return control_[group.size()] =
             guarded({"the meeting of a group"}, [&] { return peers_.make_comm(group); });
}

Communicator& Communicators::of_backend(Group group, Variant variant) {
  if (const auto found = of_backend_.find({group.size(), variant}); found != of_backend_.end())
    return *found->second;
  // Each holds device memory, and the plan never comes back to an algorithm and protocol.
  for (auto entry = of_backend_.begin(); entry != of_backend_.end();) {
    const auto [size, other] = entry->first;
    const bool done =
        size == group.size() && (other.algorithm != variant.algorithm || other.protocol != variant.protocol);
    if (done) guarded({"the end of a communicator"}, [&] { entry->second->close(); });
    if (done) retire_memory(entry->second.get());
    entry = done ? of_backend_.erase(entry) : std::next(entry);
  }
  MPI_Comm bootstrap = control(group);
  auto made = guarded({.name = "the start of a communicator", .connects = true},
                      [&] { return backend_.connect(bootstrap, setup_of(variant)); });
  if (variant.algorithm == 0 && variant.protocol == 0 && backend_.reports_paths() &&
      surveyed_.insert(group.size()).second)
    share_offers(group, *made);
  ++serials_[{group.size(), variant}];
  return *(of_backend_[{group.size(), variant}] = std::move(made));
}

void Communicators::discard_of_backend(Group group, Variant variant) {
  if (const auto node = of_backend_.extract({group.size(), variant})) retire_memory(node.mapped().get());
}

void Communicators::retire_memory(const Communicator* communicator) {
  if (const auto node = memory_.extract(communicator)) retired_memory_.push_back(std::move(node.mapped()));
}

bool Communicators::has_memory_to_trim(Group group, Variant variant, bool keeps_small) const {
  const auto own = of_backend_.find({group.size(), variant});
  const auto memory = own == of_backend_.end() ? memory_.end() : memory_.find(own->second.get());
  return memory != memory_.end() && memory->second.has_spare_blocks(keeps_small);
}

void Communicators::trim_memory(Group group, Variant variant, bool keeps_small) {
  if (!has_memory_to_trim(group, variant, keeps_small)) return;
  Communicator& own = of_backend(group, variant);
  guarded({"the end of a registration"}, [&] { memory_of(own).release(own, keeps_small); });
}

void Communicators::share_offers(Group group, const Communicator& made) {
  Json offers = Json::array();
  for (const auto& [collective, path] : made.offers())
    offers.push_back({static_cast<int>(collective), path.algorithm, path.protocol});
  const ActivityScope activity{recorder_, Activity::gate};
  offers_[group.size()].clear();
  for (const Json& offer : parse_json(peers_.broadcast(to_line(offers), control(group))))
    offers_[group.size()].push_back({static_cast<Collective>(offer[0].get<int>()), {offer[1], offer[2]}});
}

std::optional<std::string> Communicators::why_not_offered(Group group, Variant variant,
                                                          std::optional<Collective> collective) {
  if (!backend_.reports_paths()) return std::nullopt;
  // The cases that left the choice to the library have run, and may have shown more of its offers.
  if (surveyed_again_.insert(group.size()).second)
    share_offers(group, of_backend(group, {.mode = variant.mode}));
  if (may_offer(group, variant, collective)) return std::nullopt;
  const CommSetup setup = setup_of(variant);
  if (setup.protocol == "ll128")
    return fmt::format("the library has not shown that {} with ll128 is safe here", setup.algorithm);
  return fmt::format("the library does not offer {} with {} here", setup.algorithm, setup.protocol);
}

bool Communicators::may_offer(Group group, Variant variant, std::optional<Collective> collective) {
  const CommSetup setup = setup_of(variant);
  const std::vector<Offer>& all = offers(group);
  // The library turns down any other that it lacks, but runs LL128 even on links where that corrupts data.
  if (all.empty()) return setup.protocol != "ll128";
  return std::ranges::any_of(all, [&](const Offer& offer) {
    return collective.value_or(offer.collective) == offer.collective && is_allowed_by(setup, offer.path);
  });
}

std::optional<std::string> Communicators::refusal(Group group, Variant variant, const Call& call) const {
  if (!needs_algorithm(call, static_cast<int>(group.size()))) return std::nullopt;
  auto found = refusals_.find(key_of(group, variant, call));
  if (found == refusals_.end()) found = refusals_.find(key_of(group, variant, any_call(call.collective)));
  return found == refusals_.end() ? std::nullopt : std::optional{found->second};
}

std::string Communicators::breakage(Group group, Variant variant, const Call& call) const {
  const auto found = breakages_.find(key_of(group, variant, call));
  return found == breakages_.end() || call.count == 0 || is_blocking(scope_.modes.at(variant.mode))
             ? ""
             : found->second;
}

MPI_Comm Communicators::for_user(Group group, const void* test) {
  // Freeing one with a call still pending crashes Open MPI, and MPICH has only about 2,000 to give.
  constexpr std::size_t most_kept = 200;
  UserComm& user = for_user_[group.size()];
  if (user.comm != MPI_COMM_NULL && (user.used_by == nullptr || user.used_by == test)) return user.comm;

  const ActivityScope activity{recorder_, Activity::gate};
  if (user.comm != MPI_COMM_NULL) user.earlier.push_back(user.comm);
  if (user.earlier.size() > most_kept) {
    PMPI_Comm_free(&user.earlier.front());
    user.earlier.pop_front();
  }
  user.used_by = nullptr;
  return user.comm = peers_.make_comm(group);
}

void Communicators::close_all() {
  // Every rank takes its communicators in the same order, so no two wait for each other.
  for (auto& entry : of_backend_) guarded({"the end of a communicator"}, [&] { entry.second->close(); });
  of_backend_.clear();
  memory_.clear();
  retired_memory_.clear();
}

bool is_allowed_by(const CommSetup& setup, const Path& path) {
  const auto fits = [](const std::string& forced, const std::string& taken) {
    // RCCL hands some calls to MSCCL, which heeds no choice and names no path.
    return forced.empty() || (taken == unknown_path && !is_rccl()) || normalized(forced) == normalized(taken);
  };
  return fits(setup.algorithm, path.algorithm) && fits(setup.protocol, path.protocol);
}

}  // namespace dtest
