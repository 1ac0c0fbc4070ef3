#include "blame/hang.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "blame/case.hpp"
#include "blame/statements.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// Resolving a stack takes time, and more than a few are not read.
constexpr std::size_t most_stacks = 4;

constexpr std::string_view at_gate = "gate";
constexpr std::string_view in_library = "library";

template <class Predicate>
std::vector<int> ranks_where(const Evidence& evidence, Predicate predicate) {
  std::vector<int> ranks;
  for (const RankState& state : evidence.states) {
    if (predicate(state)) ranks.push_back(state.rank);
  }
  return ranks;
}

/// Null for a rank that did not answer.
const RankState* find_state(const Evidence& evidence, int rank) {
  const auto state = std::ranges::lower_bound(evidence.states, rank, {}, &RankState::rank);
  return state == evidence.states.end() || state->rank != rank ? nullptr : &*state;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

/// No rank can have finished such a call unless all began it.
bool needs_everyone(std::string_view function) {
  return starts_with_any(function, {"MPI_Barrier", "MPI_All", "MPI_Reduce_scatter", "MPI_Comm_"});
}

bool is_rooted(std::string_view function) {
  return starts_with_any(function, {"MPI_Bcast", "MPI_Reduce", "MPI_Gather", "MPI_Scatter"});
}

bool is_busy(const RankState& state) {
  return state.activity == Activity::device || (state.activity == Activity::test && state.waits_in.empty());
}

std::string_view waiting_place(const RankState& state) {
  if (state.activity == Activity::test) return state.waits_in;
  return state.activity == Activity::library ? in_library : at_gate;
}

/// Every rank waits for some other. Those that went another way than most are to blame, unless they could
/// be where they are through no fault of their own.
std::vector<int> odd_ones_out(const Evidence& evidence) {
  Statements places;
  for (const RankState& state : evidence.states) places.add(state.rank, std::string{waiting_place(state)});
  const auto* most = places.majority(evidence.members.size());
  if (most == nullptr) return {};
  const bool convincing = std::ranges::all_of(places.all(), [&](const Statements::Statement& place) {
    if (&place == most) return true;
    if (most->text == at_gate) return place.text == in_library || needs_everyone(place.text);
    if (needs_everyone(most->text))
      return place.text == at_gate || needs_everyone(place.text) || is_rooted(place.text);
    return is_rooted(most->text) && place.text == at_gate && place.ranks.size() == 1;
  });
  return convincing ? places.dissenters() : std::vector<int>{};
}

bool is_starting(const RankState& state) {
  return state.is_connecting && state.activity == Activity::library;
}

/// The ranks that are held up elsewhere while most wait for them in the start of a communicator. One that is
/// at a gate may have no part in it.
std::vector<int> absent_from_start(const Evidence& evidence) {
  const auto absent = ranks_where(evidence, [](const RankState& state) {
    return !state.is_connecting && state.activity != Activity::gate;
  });
  return absent.size() <= ranks_where(evidence, is_starting).size() ? absent : std::vector<int>{};
}

/// The few ranks whose way into the start of a communicator parts from that of all the rest. The innermost
/// frames and the C library's change as a rank polls.
std::vector<int> astray_in_start(const Evidence& evidence) {
  std::map<int, std::vector<std::string>> ways;
  std::size_t deepest = 0;
  for (const RankState& state : evidence.states) {
    if (!is_starting(state) || state.stack.empty()) continue;
    std::vector<std::string>& way = ways[state.rank];
    for (std::size_t at = state.stack.size() - 1; at > 0; --at) {
      const auto& [module, offset] = state.stack[at];
      if (!module.starts_with("libc.")) way.push_back(fmt::format("{}+{}", module, offset));
    }
    deepest = std::max(deepest, way.size());
  }
  for (std::size_t depth = 0; depth < deepest; ++depth) {
    Statements frames;
    for (const auto& [rank, way] : ways) frames.add(rank, depth < way.size() ? way[depth] : "");
    if (frames.all().size() == 1) continue;
    const std::vector<int> few = frames.dissenters();
    return 3 * few.size() <= ways.size() ? few : std::vector<int>{};
  }
  return {};
}

bool still_moving(const Evidence& evidence, double limit) {
  return evidence.silent.empty() && std::ranges::any_of(evidence.states, [&](const RankState& state) {
           return state.quiet_seconds < std::min(limit / 4, 1.0);
         });
}

std::vector<int> hang_culprits(const Evidence& evidence, double limit) {
  const std::size_t members = evidence.members.size();
  if (!evidence.silent.empty()) return evidence.silent;
  if (still_moving(evidence, limit)) return {};

  // A rank that is stuck on its way out of the case is judged like any other.
  const auto left = ranks_where(evidence, [](const RankState& state) {
    return state.ending == Ending::left_early && state.activity == Activity::gate;
  });
  const auto busy = ranks_where(evidence, is_busy);
  if (!left.empty() && busy.empty()) return left.size() < members ? left : std::vector<int>{};

  const bool all_seen =
      evidence.unlinked.empty() && std::ranges::none_of(evidence.states, [](const RankState& state) {
        return state.activity == Activity::test && state.stack.empty();
      });
  if (!all_seen) return {};
  const auto behind = ranks_where(evidence, [](const RankState& state) { return state.device_behind; });
  if (!behind.empty()) return behind.size() < members ? behind : std::vector<int>{};
  if (auto absent = absent_from_start(evidence); !absent.empty()) return absent;
  if (!busy.empty()) return 2 * busy.size() <= members ? busy : std::vector<int>{};
  return odd_ones_out(evidence);
}

/// What follows when whole hosts are silent.
struct Cut {
  std::vector<int> culprits;
  std::string text;
};

/// Silence is what rank 0 hears of a host that is cut off, and of all other hosts when its own is.
std::optional<Cut> find_cut(const Evidence& evidence, const std::vector<RankInfo>& ranks) {
  if (ranks.empty() || evidence.silent.empty()) return std::nullopt;
  const auto host_of = [&](int rank) -> const std::string& {
    return ranks.at(static_cast<std::size_t>(rank)).host;
  };
  std::set<std::string> heard{host_of(0)};
  std::set<std::string> mute;
  for (const RankState& state : evidence.states) heard.insert(host_of(state.rank));
  for (const int rank : evidence.silent) mute.insert(host_of(rank));
  for (const auto& [rank, answered] : evidence.outsiders) (answered ? heard : mute).insert(host_of(rank));
  std::erase_if(mute, [&](const std::string& host) { return heard.contains(host); });
  if (mute.empty()) return std::nullopt;

  const std::string names = name_hosts({mute.begin(), mute.end()});
  if (heard.size() > 1) return Cut{evidence.silent, fmt::format("no rank on {} answers", names)};
  if (mute.size() == 1) {
    return Cut{{},
               fmt::format("host {} hears nothing from {}; with no third host to ask, either may be cut off",
                           host_of(0), names)};
  }
  Cut cut{{},
          fmt::format("host {}, where rank 0 is, seems cut off: it hears from none of the {} others",
                      host_of(0), mute.size())};
  std::ranges::copy_if(evidence.members, std::back_inserter(cut.culprits),
                       [&](int rank) { return host_of(rank) == host_of(0); });
  return cut;
}

std::string whereabouts(const RankState& state) {
  const std::string call = state.calls.empty() ? "dtest" : state.calls.back();
  switch (state.activity) {
    case Activity::test:
      return state.waits_in.empty() ? "in the test's own code"
                                    : "in the test's own call of " + state.waits_in;
    case Activity::gate:
      if (state.ending == Ending::running) return "waiting for the others at " + call;
      return state.ending == Ending::left_early ? "left the test after its failure"
                                                : "at the end of the test";
    case Activity::library:
      return "inside " + call + (state.device_behind ? ", which its GPU never began" : "");
    case Activity::device: return "waiting for its own device";
    default: return "waiting in dtest";
  }
}

/// Ranks with the same route are in the same place. It leaves out what changes as a rank polls or loops:
/// the innermost frame, and all but the entry into a library.
std::vector<std::uint64_t> route_of(const std::vector<Frame>& stack) {
  const auto own_code = std::ranges::find(stack, "", &Frame::module);
  const auto first = std::max<std::ptrdiff_t>(own_code - stack.begin() - 1, 1);
  std::vector<std::uint64_t> route;
  for (auto index = first; index < std::ssize(stack); ++index) route.push_back(stack.begin()[index].offset);
  return route;
}

/// Splits each statement by route, and adds the stack of each part's first rank. The smallest parts come
/// first, as they are the ones to look at.
template <class StackOf>
Statements with_stacks(const Statements& plain, const Symbolize& symbolize, StackOf stack_of) {
  std::vector<Statements::Statement> parts;
  for (const auto& [text, ranks] : plain.all()) {
    std::map<std::vector<std::uint64_t>, std::vector<int>> routes;
    for (const int rank : ranks) routes[route_of(stack_of(rank))].push_back(rank);
    for (const auto& route : routes) parts.push_back({text, route.second});
  }
  std::ranges::stable_sort(parts, {}, [](const auto& part) { return part.ranks.size(); });

  std::map<int, std::string> by_rank;
  std::size_t stacks = 0;
  for (auto& [text, ranks] : parts) {
    const std::vector<Frame>& stack = stack_of(ranks.front());
    const bool shown = !stack.empty() && (stacks++ < most_stacks || &ranks == &parts.back().ranks);
    const std::string trace = shown ? symbolize(stack) : "";
    if (!trace.empty())
      text += fmt::format("\nstack of rank {}:\n  {}", ranks.front(), indented(trace, "  "));
    for (const int rank : ranks) by_rank[rank] = text;
  }
  Statements result;
  for (const auto& [rank, text] : by_rank) result.add(rank, text);
  return result;
}

}  // namespace

Failure judge_hang(const Evidence& evidence, double limit, const std::vector<RankInfo>& ranks,
                   const Symbolize& symbolize) {
  const std::vector<int> astray = astray_in_start(evidence);
  const std::vector<int> absent = absent_from_start(evidence);
  const auto remark = [&](int rank) {
    if (std::ranges::binary_search(absent, rank)) return "; it never entered the start of the communicator";
    return std::ranges::binary_search(astray, rank) ? "; its stack differs from the other ranks'" : "";
  };
  Statements places;
  for (const int rank : evidence.silent)
    places.add(rank, "does not answer: it is stopped, frozen or cut off");
  for (const int rank : evidence.unlinked) places.add(rank, "cannot be asked, as it has no side channel");
  for (const RankState& state : evidence.states) {
    places.add(state.rank,
               fmt::format("{}{}{}{}{}", whereabouts(state), mention_subcases(state), remark(state.rank),
                           state.calls.empty() ? "" : "\nlast calls: ", fmt::join(state.calls, "; ")));
  }
  const std::vector<Frame> no_stack;
  const Statements traced = with_stacks(places, symbolize, [&](int rank) -> const std::vector<Frame>& {
    const RankState* state = find_state(evidence, rank);
    return state == nullptr ? no_stack : state->stack;
  });
  const char* advice =
      still_moving(evidence, limit) ? "; the ranks were still making calls, so try a longer --timeout" : "";
  const std::optional<Cut> cut = find_cut(evidence, ranks);
  Failure failure{Kind::hang, "deadline", cut ? cut->culprits : hang_culprits(evidence, limit),
                  ranks_where(evidence, [](auto&) { return true; }),
                  fmt::format("not finished after {} s{}\n{}", limit, cut ? "; " + cut->text : advice,
                              traced.render(ranks))};
  // Of several ranks that are left in the library, all but one may be waiting for that one.
  const auto waits_in_library = [&](int rank) {
    const RankState* state = find_state(evidence, rank);
    return state != nullptr && state->activity == Activity::library && !state->device_behind;
  };
  if (!cut && failure.culprits.size() > 1 && std::ranges::all_of(failure.culprits, waits_in_library))
    failure.suspects = std::exchange(failure.culprits, {});
  if (failure.culprits.empty() && std::ranges::any_of(evidence.states, is_starting)) {
    if (!astray.empty()) failure.suspects = astray;
    failure.message +=
        "\n`dtest launch -np N locate` narrows a hang in a communicator's start down by subgroups";
  }
  return at_latest_call(std::move(failure), evidence.states);
}

Failure judge_fault(const Evidence& evidence, Fault::Cause cause, const std::vector<RankInfo>& ranks,
                    const Symbolize& symbolize) {
  using Cause = Fault::Cause;
  Statements said;
  for (const auto& [rank, fault] : evidence.faults) {
    if (fault.cause != cause) continue;
    const RankState* state = find_state(evidence, rank);
    const bool tells_more = state != nullptr && cause != Cause::terminated;
    said.add(rank, !tells_more ? fault.text
                               : fault.text + mention_subcases(*state) +
                                     (state->calls.empty() ? "" : "\nlast call: " + state->calls.back()));
  }
  const Statements traced = with_stacks(
      said, symbolize, [&](int rank) -> const std::vector<Frame>& { return evidence.faults.at(rank).stack; });

  Failure failure{Kind::crash, "crash", {}, said.ranks(), traced.render(ranks)};
  const std::size_t struck = failure.seen_by.size();
  const std::size_t members = evidence.members.size();
  bool convicted = struck < members || (struck == 1 && ranks.size() > 1);
  switch (cause) {
    case Cause::crash: break;
    case Cause::mpi_error: convicted = false; break;
    case Cause::error:
      failure.kind = Kind::exception;
      failure.site = "library error";
      convicted = 2 * struck < members;
      break;
    case Cause::terminated:
      failure.kind = Kind::lost;
      failure.site = "terminated";
      // A launcher signals all ranks, so this is about the rank only if the others surely got nothing.
      convicted = 2 * struck <= members && evidence.silent.empty() && evidence.unlinked.empty();
      break;
    case Cause::lost:
      failure.kind = Kind::lost;
      failure.site = "process lost";
      break;
    case Cause::deserted: return {Kind::hang, "deadline", {0}, failure.seen_by, traced.render(ranks)};
  }
  if (convicted) failure.culprits = failure.seen_by;
  return at_latest_call(std::move(failure), evidence.states);
}

}  // namespace dtest
