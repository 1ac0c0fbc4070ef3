#include "world/team.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "backend/mpi/lifetime.hpp"
#include "consensus/member_gate.hpp"
#include "util/errors.hpp"
#include "util/hash.hpp"
#include "util/poll.hpp"
#include "util/text.hpp"

namespace dtest::detail {

u64 signature_of(const Call& call) {
  const u64 kinds =
      static_cast<u64>(call.collective) << 16 | static_cast<u64>(call.dtype) << 8 | static_cast<u64>(call.op);
  return combine(combine(kinds, call.count), static_cast<u64>(call.root));
}

Team::Team(CaseContext& whole)
    : context(whole),
      setup(whole.services.communicators.setup_of(whole.variant)),
      is_whole_(true),
      members_(whole.group),
      rank_(static_cast<int>(std::ranges::lower_bound(members_, whole.services.peers.rank()) -
                             members_.begin())),
      key_(whole.key),
      control_(whole.services.communicators.control(members_)) {
  if (!whole.test.connects_itself) connect();
}

Team::Team(CaseContext& whole, CommSetup made_with, MPI_Comm control, u64 key)
    : context(whole), setup(std::move(made_with)), is_whole_(false), key_(key), control_(control) {
  int count = 0;
  MPI_Comm_size(control_, &count);
  MPI_Comm_rank(control_, &rank_);
  own_members_.resize(static_cast<std::size_t>(count));
  const int own = context.services.peers.rank();
  check_mpi(PMPI_Allgather(&own, 1, MPI_INT, own_members_.data(), 1, MPI_INT, control_), "MPI_Allgather");
  check_mpi(PMPI_Comm_dup(control_, &user_comm_), "MPI_Comm_dup");
  members_ = own_members_;
  ++context.live_teams;
}

Team::~Team() {
  try {
    context.dispatcher.forget(*this);
    if (!is_whole_ && !context.is_over() && !context.is_unwinding()) close();
  } catch (...) {
    // ignored: the context knows why the case is over
  }
  if (is_whole_) return;
  --context.live_teams;
  if (context.is_unwinding() && !context.is_over()) context.announce_leaving();
  abort();
  retire_comm(user_comm_);
  retire_comm(control_);
}

void Team::close() {
  if (communicator_ != nullptr) {
    const Step step{"the end of a communicator"};
    gate(step);
    if (halt != Halt::stranded) context.dispatcher.guarded(*this, step, [&] { communicator_->close(); });
  }
  PMPI_Comm_free(&user_comm_);
  PMPI_Comm_free(&control_);
}

Communicator& Team::communicator() const {
  if (communicator_ == nullptr) throw Error("the communicator was aborted");
  return *communicator_;
}

void Team::require_running() const {
  static_cast<void>(communicator());
  if (halt == Halt::none) return;
  throw Error(fmt::format("the communicator is {}", halt == Halt::stranded  ? "stranded"
                                                    : halt == Halt::revoked ? "revoked"
                                                                            : "suspended"));
}

void Team::require_made_by_test(const char* what) const {
  context.dispatcher.require_outside(what);
  if (is_whole_)
    throw Error(
        fmt::format("{} is for a World from split, subgroup or shrink: later cases use this one", what));
}

void Team::abort() {
  if (communicator_ == nullptr) return;
  context.services.communicators.retire_memory(std::exchange(communicator_, nullptr));

  const ActivityScope activity{context.services.recorder, Activity::library};
  owned_.reset();
  if (!is_whole_) return;
  context.gate.raise(Gate::broke_communicator);
  context.services.communicators.discard_of_backend(members_, context.variant);
}

void Team::note_ungated(const Call& call, u64 extra) {
  const u64 signature = signature_of(call) ^ extra;
  if (is_whole_) return context.gate.extend_path(signature);
  ungated_ = combine(ungated_, signature);
}

bool Team::gate(const Step& step, u64 extra) {
  context.require_own_thread(step.place);
  if (!context.proceed()) return false;
  context.services.recorder.record(step);
  const u64 signature = combine(step.call ? signature_of(*step.call) : hash_text(step.name), extra);
  is_whole_ ? context.pass_gate(signature) : gate_among_members(step, combine(signature, ungated_));
  return context.proceed();
}

void Team::gate_among_members(const Step& step, u64 signature) {
  using State = MemberGate::State;
  const ActivityScope activity{context.services.recorder, Activity::gate};
  const auto members = make_allgather(control_);
  MemberGate member_gate{*members, signature};
  CancelGrace cancel_grace{context.services.recorder};
  poll([&] { return member_gate.advance(cancel_grace.is_over()); });
  if (member_gate.state() == State::passed) return;
  if (member_gate.state() == State::released) return context.end(Ending::released);
  std::vector<int> sorted = own_members_;
  std::ranges::sort(sorted);
  context.leave_with(
      {.kind = Kind::mismatch,
       .site = "ranks disagree",
       .text = fmt::format("called {}, on the communicator of {}", describe(step), name_ranks(sorted)),
       .witness = member_gate.state() != State::outvoted,
       .location = location_of(step.place)});
}

std::vector<std::string> Team::exchange(const Step& step, const std::string& text) {
  context.dispatcher.require_outside(step.name);
  if (!gate(step)) return {};
  const ActivityScope activity{context.services.recorder, Activity::gate};
  const auto own = static_cast<int>(text.size());
  std::vector<int> lengths(members_.size());
  std::vector<int> starts(members_.size());
  check_mpi(PMPI_Allgather(&own, 1, MPI_INT, lengths.data(), 1, MPI_INT, control_), "MPI_Allgather");
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(static_cast<std::size_t>(starts.back() + lengths.back()), '\0');
  check_mpi(PMPI_Allgatherv(text.data(), own, MPI_BYTE, all.data(), lengths.data(), starts.data(), MPI_BYTE,
                            control_),
            "MPI_Allgatherv");
  std::vector<std::string> texts;
  texts.reserve(members_.size());
  for (std::size_t i = 0; i < members_.size(); ++i)
    texts.push_back(all.substr(static_cast<std::size_t>(starts[i]), static_cast<std::size_t>(lengths[i])));
  return texts;
}

std::shared_ptr<void> Team::add_observer(CallObserver observer) {
  std::erase_if(observers_, [](const auto& entry) { return entry.expired(); });
  auto owned = std::make_shared<CallObserver>(std::move(observer));
  observers_.push_back(owned);
  return owned;
}

void Team::skip_for(const std::optional<std::string>& reason) const {
  if (!reason) return;
  context.give_up(*reason, is_whole_);
  throw Cancelled{};
}

void Team::skip_if_unsupported(const Call& call, bool in_place, bool reaches_library,
                               const Blocks& shares) const {
  in_place = in_place && !traits_of(call.collective).has_root();  // Only the root would know.
  auto reason = why_unsupported(call);
  if (!reason && communicator_ != nullptr) reason = communicator_->why_unable(call, in_place, shares);
  if (!reason && reaches_library && !context.services.strict) reason = why_spared(call, in_place, shares);
  if (!reason) return;
  context.give_up(*reason, is_whole_ && (!traits_of(call.collective).is_pairwise() ||
                                         call.collective == Collective::send_recv));
  throw Cancelled{};
}

std::optional<std::string> Team::why_unsupported(const Call& call) const {
  const Services& services = context.services;
  if (const auto extension = extension_of(call.collective)) {
    if (auto reason = services.backend.why_without(*extension)) return reason;
  }
  if (auto reason = services.backend.why_unsupported(call, size(), setup)) return reason;

  return is_whole_ ? services.communicators.refusal(members_, context.variant, call) : std::nullopt;
}

std::optional<std::string> Team::why_spared(const Call& call, bool in_place, const Blocks& shares) const {
  Circumstances around = circumstances(call);
  around.in_place = in_place;
  around.shares = shares;
  if (const std::string crash = context.services.defects.of_crash(around); !crash.empty())
    return "a known crash, which --strict runs: " + crash;
  const std::string defect =
      is_whole_ ? context.services.communicators.breakage(members_, context.variant, call) : "";
  if (defect.empty()) return std::nullopt;
  return "an earlier case met this known defect, which --strict tries every time: " + defect;
}

Semantics Team::semantics(const Call& call) const {
  const Backend& backend = context.services.backend;
  if (context.own_arithmetic) return all_promised;
  // The offers leave out the kernels for windows, and those that a call may name.
  if (context.memory == MemoryKind::window) return backend.semantics(call, size());
  // A forced choice must not depend on the offers, which a rerun of its case alone would not know.
  std::vector<Path> paths;
  if (!setup.algorithm.empty()) {
    paths.push_back({setup.algorithm, setup.protocol});
  } else if (is_whole_ && setup.protocol.empty()) {
    for (const Offer& offer : context.services.communicators.offers(members_)) {
      if (offer.collective == call.collective) paths.push_back(offer.path);
    }
  }
  return paths.empty() ? backend.semantics(call, size()) : backend.semantics_on(paths, call, size());
}

Circumstances Team::circumstances(const Call& call) const {
  return {.mode = setup.mode, .call = call, .ranks = size(), .algorithm = setup.algorithm};
}

}  // namespace dtest::detail
