#include "watchdog/coordinator.hpp"

#include <algorithm>
#include <utility>

#include "blame/abridge.hpp"
#include "blame/case.hpp"
#include "blame/output.hpp"

namespace dtest {
namespace {

using Cause = Fault::Cause;
using Type = Message::Type;

constexpr std::size_t most_strays = 8;

/// A beat is a write to every rank. The longest interval stays within the ranks' grace.
double beat_interval(std::size_t ranks) { return std::clamp(static_cast<double>(ranks) / 1000, 0.5, 2.0); }

// How long an investigation waits, in seconds. A hang is reported within its limit plus 5 s. Open MPI 4 kills
// the job 2 s after a rank died or a signal came, and Open MPI 5 after 0.5 s.
constexpr double wait_for_like_faults = 0.1;
constexpr double wait_for_like_errors = 0.5;
constexpr double wait_for_states = 0.4;
constexpr double wait_for_hung_states = 2;
constexpr double wait_when_hurried = 0.1;
// Thousands of answers take time to read, and a rank that is not heard is blamed. So the wait lasts up to
// twice as long while they keep coming.
constexpr double wait_for_next_state = 0.25;

}  // namespace

double StageClock::advance(const Stage& stage, double seconds) {
  const bool same =
      stage.serial == stage_.serial && stage.limit == stage_.limit && stage.renewals == stage_.renewals;
  stage_ = stage;
  return elapsed_ = same ? elapsed_ + credit(seconds) : 0;
}

Coordinator::Coordinator(int size, Hooks hooks)
    : hooks_(std::move(hooks)), links_(static_cast<std::size_t>(size), Link::none) {
  links_.front() = Link::open;
}

void Coordinator::joined(int rank) {
  links_.at(static_cast<std::size_t>(rank)) = Link::open;
  ++pending_;
}

void Coordinator::broadcast(const Message& message) const {
  // Rank 0 comes last, as it acts on a message at once.
  for (std::size_t rank = links_.size(); rank-- > 0;) {
    if (links_[rank] == Link::open || links_[rank] == Link::done)
      hooks_.send(static_cast<int>(rank), message);
  }
}

void Coordinator::receive(int rank, Message message) {
  Link& link = links_.at(static_cast<std::size_t>(rank));
  if (message.type == Type::cancel && cancelled_ != message.number) {
    cancelled_ = message.number;
    broadcast(message);
  } else if (message.type == Type::fault) {
    add_fault(rank, std::move(message.fault));
  } else if (message.type == Type::state) {
    message.state.rank = rank;
    states_[rank] = std::move(message.state);
    if (investigation_) investigation_->answered_at = investigation_->age;
  } else if (message.type == Type::strays) {
    std::vector<Finding>& kept = strays_[rank];
    for (Finding& finding : message.state.findings) {
      if (kept.size() < most_strays && std::ranges::count(kept, finding.site, &Finding::site) == 0)
        kept.push_back(std::move(finding));
    }
  } else if (message.type == Type::done && link == Link::open) {
    link = Link::done;
    --pending_;
  }
}

std::vector<Failure> Coordinator::strays() const {
  std::vector<RankState> states;
  states.reserve(strays_.size());
  for (const auto& [rank, findings] : strays_) states.push_back({.rank = rank, .findings = findings});
  const auto idle = static_cast<std::size_t>(std::ranges::count(ranks_, true, &RankInfo::idle));
  return fold_findings(states, links_.size() - idle, ranks_);
}

void Coordinator::closed(int rank) {
  if (std::exchange(links_.at(static_cast<std::size_t>(rank)), Link::closed) != Link::open) return;
  add_fault(rank, {Cause::lost,
                   "the process vanished without a word: a signal that dtest does not catch (such as the "
                   "out-of-memory killer's SIGKILL) or the loss of its host"});
}

void Coordinator::add_fault(int rank, Fault fault) {
  const Cause cause = fault.cause;
  if (!faults_.contains(rank)) faults_[rank] = abridged(std::move(fault), links_.size());
  if (!investigation_) {
    investigation_ = {.cause = cause};
    Evidence so_far = roll_call();
    so_far.faults = faults_;
    Failure first = judge_fault(so_far, cause, ranks_, [](const auto&) { return ""; });
    // Whether other ranks met the same is not known yet, and a lost one may leave no time to learn it.
    if (cause != Cause::lost) first.culprits.clear();
    hooks_.note(first);
  } else if (cause == Cause::deserted && faults_.at(rank).cause == cause) {
    investigation_->cause = cause;  // Whatever rank 0 saw on waking up came of its own absence.
  }
  if (rank == 0 && cause == Cause::terminated) investigation_->hurried = true;
}

void Coordinator::tick(double seconds, const Stage& stage) {
  if (!investigation_ || !investigation_->asked_at) stage_ = stage;
  const double elapsed = clock_.advance(stage, seconds);
  since_beat_ += seconds;
  if (since_beat_ >= beat_interval(links_.size())) {
    since_beat_ = 0;
    broadcast({.type = Type::beat, .seconds = stage.limit});
  }
  if (!investigation_ && pending_ > 0 && stage.limit > 0 && elapsed > stage.limit)
    investigation_ = Investigation{};
  if (!investigation_ || investigation_->concluded) return;
  pursue();
  investigation_->age += StageClock::credit(seconds);
}

void Coordinator::pursue() {
  Investigation& inquiry = *investigation_;
  const bool hang = !inquiry.cause;
  if (!inquiry.asked_at) {
    const double gathering = hang                            ? 0
                             : inquiry.cause == Cause::error ? wait_for_like_errors
                                                             : wait_for_like_faults;
    if (inquiry.age < gathering) return;
    inquiry.asked_at = inquiry.age;
    broadcast({.type = Type::ask, .number = hang ? 1U : 0U, .asked = links_.size()});
    return;
  }
  const double time_limit = inquiry.hurried ? wait_when_hurried
                            : hang          ? wait_for_hung_states
                                            : wait_for_states;
  const bool reading = !inquiry.hurried && inquiry.age - inquiry.answered_at < wait_for_next_state;
  if (inquiry.age - *inquiry.asked_at >= (reading ? 2 : 1) * time_limit || roll_call().silent.empty())
    conclude();
}

Evidence Coordinator::roll_call() const {
  Evidence evidence;
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const auto rank = static_cast<int>(index);
    if (stage_.group_size > 0) {
      if (std::ssize(evidence.members) == stage_.group_size) break;
      if (index < ranks_.size() && ranks_[index].idle) continue;
    }
    evidence.members.push_back(rank);
    if (states_.contains(rank)) continue;
    if (links_[index] == Link::none) {
      evidence.unlinked.push_back(rank);
    } else if (links_[index] != Link::closed) {
      evidence.silent.push_back(rank);
    }
  }
  return evidence;
}

void Coordinator::conclude() {
  investigation_->concluded = true;
  const std::optional<Cause> cause = investigation_->cause;
  Evidence all = roll_call();
  for (int rank = 0; rank < std::ssize(links_); ++rank) {
    if (links_[static_cast<std::size_t>(rank)] == Link::open &&
        !std::ranges::binary_search(all.members, rank))
      all.outsiders[rank] = states_.contains(rank);
  }
  all.faults = std::move(faults_);
  faults_.clear();
  for (const int rank : all.members) {
    if (auto state = states_.extract(rank)) all.states.push_back(std::move(state.mapped()));
  }
  PostMortem conclusion{stage_};
  conclusion.failures.push_back(cause ? judge_fault(all, *cause, ranks_, hooks_.symbolize)
                                      : judge_hang(all, stage_.limit, ranks_, hooks_.symbolize));
  conclusion.interrupted = cause == Cause::terminated && conclusion.failures.front().culprits.empty();
  conclusion.setup_failed =
      (cause == Cause::error || cause == Cause::mpi_error) && stage_.serial == Stage::start_up;
  conclusion.strays = strays();

  conclusion.states = all.states;

  // What the ranks had found in this case so far is a result too.
  std::erase_if(all.states, [&](const RankState& state) { return state.serial != stage_.serial; });
  attach_output(conclusion.failures, all.states, ranks_);
  for (Failure& failure : fold_findings(all.states, all.members.size(), ranks_)) {
    conclusion.failures.push_back(std::move(failure));
  }
  hooks_.conclude(conclusion);
}

}  // namespace dtest
