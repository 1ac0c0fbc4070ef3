#include "runner/call_records.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "monitor/cupti.hpp"
#include "runner/team.hpp"

namespace dtest::detail::call_records {
namespace {

using monitor::Choice;

constexpr std::string_view chose = "NCCL chose algorithm";
constexpr std::string_view held = "NCCL was held to";
/// Before this, NCCL fell back to its ring in silence.
constexpr int first_to_obey = 22400;
/// Calls under way, in one queue or group. Further ones count as dropped.
constexpr std::size_t most_open = 65536;

struct Open {
  ActivityRecord record;
  u64 ticket = 0;
  monitor::Launches launches;
};

struct Recent {
  u64 team = 0;
  Call call;
  u64 ticket = 0;
};

struct State {
  std::vector<Open> open;
  std::size_t launched = 0;  ///< The first so many of `open`.
  std::map<const Action*, u64> captured;
  std::map<u64, std::string_view> names;
  Choice forced;  ///< Where only one is allowed.

  std::timed_mutex mutex;  ///< For the rest, which the watchdog reads.
  std::string restriction;
  std::array<Recent, 256> recent;
  std::size_t recent_count = 0;
};

State& state() {
  static auto& instance = *new State;
  return instance;
}

/// The others are made of sends and receives, or are no work for NCCL.
bool has_algorithm(const Team& team, const Call& call) {
  return team.size() > 1 && (call.collective == Collective::barrier ||
                             (call.count > 0 && call.collective <= Collective::reduce_scatter));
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

void publish(bool abandoned) {
  State& own = state();
  if (own.open.empty()) return;
  if (own.launched < own.open.size()) launch(false);
  const std::int64_t end = monitor::now();
  for (auto& [record, ticket, launches] : own.open) {
    record.end = end;
    record.abandoned = abandoned;
    if (const Choice choice = monitor::choice_of(ticket); !choice.algorithm.empty()) {
      record.algorithm = choice.algorithm;
      record.protocol = choice.protocol;
    }
    monitor::publish_call(record, launches);
  }
  own.open.clear();
  own.launched = 0;
}

/// `wanted` picks among the latest calls.
template <class Wanted>
std::string describe_choice(Wanted wanted) {
  State& own = state();
  // The test's thread may have died with the lock.
  const std::unique_lock lock{own.mutex, std::chrono::system_clock::now() + std::chrono::milliseconds(100)};
  if (!lock) return "";
  for (std::size_t age = 1; age <= std::min(own.recent_count, own.recent.size()); ++age) {
    const Recent& recent = own.recent[(own.recent_count - age) % own.recent.size()];
    if (!wanted(recent)) continue;
    const auto [algorithm, protocol] = monitor::choice_of(recent.ticket);
    if (algorithm.empty()) break;
    return fmt::format("\n{} {} and protocol {} for {}", chose, algorithm, protocol, describe(recent.call));
  }
  return own.restriction.empty() ? "" : fmt::format("\n{} {}", held, own.restriction);
}

}  // namespace

void capture(const Action& action) {
  if (monitor::nccl_profiler_loaded) state().captured[&action] = monitor::expect_own_call();
}

void start(const Action& action, int stream, bool of_graph) {
  State& own = state();
  const Team& team = *action.team;
  const Call& call = action.operation.call;
  const bool is_tuned = has_algorithm(team, call);
  u64 ticket = 0;
  if (monitor::nccl_profiler_loaded && is_tuned) {
    ticket = of_graph ? own.captured[&action] : monitor::expect_own_call();
    const std::scoped_lock lock{own.mutex};
    own.recent[own.recent_count++ % own.recent.size()] = {team.key(), call, ticket};
  }
  if (!monitor::is_on()) return;
  if (own.open.size() == most_open) return monitor::count_lost_call();
  if (own.open.size() == own.launched) monitor::cupti::open_window();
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
  monitor::Launches launches = monitor::cupti::close_window();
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

void begin_case(const Services& services, const CommSetup& setup, int ranks) {
  State& own = state();
  own.open.clear();
  own.launched = 0;
  own.captured.clear();
  own.names.clear();
  if (services.backend_name != "nccl") return;
  std::vector<std::string> limits;
  const auto only_one = [&](const char* what, const std::string& option, const char* variable) {
    const std::string value = option.empty() ? environment(variable) : option;
    const bool is_name = std::ranges::all_of(value, [](unsigned char c) { return std::isalnum(c) != 0; });
    if (value.empty()) return std::string_view{};
    limits.push_back(is_name ? fmt::format("{} {}", what, lower_case(value))
                             : fmt::format("{}={}", variable, printable_line(value)));
    return is_name && services.library.version >= first_to_obey ? monitor::intern(lower_case(value))
                                                                : std::string_view{};
  };
  own.forced = {only_one("algorithm", setup.algorithm, "NCCL_ALGO"),
                only_one("protocol", setup.protocol, "NCCL_PROTO")};
  const std::scoped_lock lock{own.mutex};
  own.restriction = ranks > 1 ? fmt::format("{}", fmt::join(limits, " and ")) : "";
  own.recent_count = 0;
}

std::string choice_for(const Team& team, const Call& call) {
  if (!has_algorithm(team, call)) return "";
  return describe_choice([&](const Recent& recent) {
    return recent.team == team.key() && describe(recent.call) == describe(call);
  });
}

void add_choice(Failure& failure) {
  // A Trial speaks for its own call, and ranks that disagree have not entered the library.
  const auto says = [&](std::string_view words) { return failure.message.find(words) != std::string::npos; };
  if (failure.kind == Kind::mismatch || says(chose) || says(held)) return;
  const std::string line = describe_choice([](const Recent&) { return true; });
  failure.message += line.find(chose) == std::string::npos ? line : line + ", rank 0's latest collective";
}

}  // namespace dtest::detail::call_records
