#include "world/monitoring/call_records.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "util/text.hpp"
#include "world/team.hpp"

namespace dtest::detail::call_records {
namespace {

using monitor::Choice;

/// Calls under way, in one queue or group. Further ones count as dropped.
constexpr std::size_t most_open = 65536;

struct Open {
  ActivityRecord record;
  u64 ticket = 0;
  monitor::Launches launches;
};

struct State {
  std::vector<Open> open;
  std::size_t launched = 0;  ///< The first so many of `open`.

  std::map<u64, std::string_view> names;
  Choice forced;  ///< Where only one is allowed.
};

State& state() {
  static auto& instance = *new State;
  return instance;
}

std::string_view name_of(const Team& team) {
  const auto& given = team.setup.options.name;
  if (!given && team.is_whole()) return "world";
  std::string_view& name = state().names[team.key()];
  if (name.data() != nullptr) return name;
  const std::vector<int> ranks{team.members().begin(), team.members().end()};
  return name = monitor::intern(given ? *given
                                : std::ranges::is_sorted(ranks)
                                    ? name_ranks(ranks)
                                    : fmt::format("ranks {}", fmt::join(ranks, ",")));
}

/// NCCL's kernels are named RING_LL or TREE_LL whatever ran, so the choice is never read from a kernel's
/// name.
void publish(bool abandoned) {
  State& own = state();
  if (own.open.empty()) return;
  if (own.launched < own.open.size()) launch(false);
  const std::int64_t end = monitor::now();
  for (auto& [record, ticket, launches] : own.open) {
    record.end = end;
    record.abandoned = abandoned;
    if (const Choice choice = ticket == 0 ? Choice{} : monitor::call_profiler->choice_of(ticket);
        !choice.algorithm.empty()) {
      record.algorithm = choice.algorithm;
      record.protocol = choice.protocol;
    }
    monitor::publish_call(record, launches);
  }
  own.open.clear();
  own.launched = 0;
}

}  // namespace

void capture(const Action& action) {
  if (monitor::call_profiler != nullptr) action.ticket = monitor::call_profiler->expect_own_call();
}

void start(const Action& action, int stream, bool of_graph) {
  State& own = state();
  const Team& team = *action.team;
  const Call& call = action.operation.call;
  const bool is_tuned =
      needs_algorithm(call, team.size()) || (call.collective == Collective::barrier && team.size() > 1);
  u64 ticket = 0;
  if (monitor::call_profiler != nullptr && is_tuned)
    ticket = of_graph ? action.ticket : monitor::call_profiler->expect_own_call();
  if (!monitor::is_on()) return;
  if (own.open.size() == most_open) return monitor::count_lost_call();
  if (own.open.size() == own.launched) monitor::device_tracer.open_window();
  const Choice choice = is_tuned ? own.forced : Choice{};
  const std::int64_t time = monitor::now();
  own.open.push_back({{.name = name(call.collective),
                       .start = time,
                       .device = team.context.services.device,
                       .stream = stream,
                       .issued = time,
                       .call = call,
                       .communicator = name_of(team),
                       .algorithm = choice.algorithm,
                       .protocol = choice.protocol},
                      ticket});
}

void launch(bool as_graph) {
  State& own = state();
  if (own.launched == own.open.size()) return;
  monitor::Launches launches = monitor::device_tracer.close_window();
  launches.is_graph = as_graph;
  const u64 correlation = monitor::next_correlation();
  for (; own.launched < own.open.size(); ++own.launched) {
    own.open[own.launched].launches = launches;
    own.open[own.launched].record.correlation = correlation;
  }
}

void complete() {
  publish(false);
  monitor::relieve();
}

void abandon() { publish(true); }

void begin_case(const Services& services, const CommSetup& setup) {
  State& own = state();
  own.open.clear();
  own.launched = 0;

  own.names.clear();
  const Path path = services.backend.certain_path(setup);
  own.forced = {monitor::intern(path.algorithm), monitor::intern(path.protocol)};
}

}  // namespace dtest::detail::call_records
