#include "world/ledger.hpp"

#include "backend/mpi/inflow.hpp"
#include "core/calls.hpp"
#include "util/hash.hpp"
#include "world/team.hpp"

namespace dtest::detail {
namespace {

bool brings_data(const Call& call, const Team& team) {
  const bool is_root = team.rank() == call.root;
  if (call.collective == Collective::send || call.collective == Collective::barrier) return false;
  if (is_one_sided(call.collective)) return call.collective == Collective::wait_signals;
  if (call.collective == Collective::recv || only_root_sends(call.collective)) return !is_root;
  return team.size() > 1 && (is_root || !only_root_receives(call.collective));
}

/// Signals are counted apart from messages, under the negative of their sender's rank.
void account_for_signals(Team& team, const Operation& operation) {
  const auto signal = [&](int from, int to, bool sending) {
    const u64 route = combine(combine(~team.key(), static_cast<u64>(from)), static_cast<u64>(to));
    team.context.gate.add_to_balance(combine(route, team.next_message(-1 - from, to, sending)));
  };
  if (operation.signals.empty()) signal(team.rank(), operation.call.root, true);
  for (std::size_t peer = 0; peer < operation.signals.size(); ++peer) {
    for (int left = operation.signals[peer]; left > 0; --left)
      signal(static_cast<int>(peer), team.rank(), false);
  }
}

}  // namespace

const Blocks& shares_of(const Operation& operation) {
  static const Blocks none;
  const Collective collective = operation.call.collective;
  return !has_shares(collective) ? none : reduces(collective) ? operation.sent : operation.received;
}

std::uint64_t agreement_of(const Operation& operation) {
  const Collective collective = operation.call.collective;
  if (!has_shares(collective)) return collective == Collective::all_to_all && operation.in_place ? 1 : 0;
  u64 hash = 0;
  for (const Block& share : shares_of(operation)) hash = combine(hash, share.count);
  return hash;
}

void account_for(const Action& action, bool gated) {
  Team& team = *action.team;
  const Operation& operation = action.operation;
  const Call& call = operation.call;
  if (brings_data(call, team)) inflow::note();
  const auto message = [&](int peer, std::size_t count, bool sending) {
    const int from = sending ? team.rank() : peer;
    const int to = sending ? peer : team.rank();
    const u64 route = combine(combine(team.key(), static_cast<u64>(from)), static_cast<u64>(to));
    team.context.gate.add_to_balance(combine(combine(route, team.next_message(from, to, sending)),
                                             count * 16 + static_cast<u64>(call.dtype)));
  };
  for (std::size_t peer = 0; peer < operation.sent.size() && call.collective == Collective::all_to_all_v;
       ++peer) {
    message(static_cast<int>(peer), operation.sent[peer].count, true);
    message(static_cast<int>(peer), operation.received[peer].count, false);
  }
  if (gated) return;
  team.context.gate.raise(Gate::skipped_a_gate);
  if (is_one_sided(call.collective)) return account_for_signals(team, operation);
  is_pairwise(call.collective) ? message(call.root, call.count, call.collective == Collective::send)
                               : team.note_ungated(call, agreement_of(operation));
}

}  // namespace dtest::detail
