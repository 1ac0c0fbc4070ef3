#include "runner/case_context.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"

namespace dtest::detail {
namespace {

u64 signature_of(const Call& call) {
  const u64 named = hash_text(call.name);
  if (!call.all_reduce) return named;
  const auto [dtype, op, count] = *call.all_reduce;
  return combine(combine(named, count), static_cast<u64>(dtype) << 8 | static_cast<u64>(op));
}

}  // namespace

CaseContext::CaseContext(Services& shared, Group members, const void* test, std::size_t mode, u64 serial,
                         u64 key)
    : services(shared),
      group(members),
      rank(static_cast<int>(std::ranges::lower_bound(members, shared.peers.rank()) - members.begin())),
      test_(test),
      mode_(mode),
      serial_(serial),
      key_(key),
      user_comm_(shared.communicators.for_user(members, test)) {}

bool CaseContext::proceed() const {
  if (over_ && !is_unwinding()) throw Cancelled{};
  return !over_;
}

void CaseContext::end(Ending ending, std::string reason) {
  services.recorder.end(ending, std::move(reason));
  if (ending == Ending::left_early) flags_ |= left_early;
  ended_while_unwinding_ = !over_.exchange(true) && ending == Ending::released && is_unwinding();
}

bool CaseContext::gate(const Call& call) {
  if (std::this_thread::get_id() != thread_) {
    throw Error(
        fmt::format("the call at {} was made on another thread than the test's own", describe(call.place)));
  }
  if (!proceed()) return false;
  const u64 signature = combine(signature_of(call), path_);
  services.recorder.record(call);
  services.recorder.arrive_at_gate(signature);
  const Doing doing{services.recorder, Activity::gate};
  const Ballot result = services.peers.vote(group, Ballot{signature, flags_});
  if (!result.same_signature()) {
    disagreement_ = result;
    end(Ending::released);
  }
  return proceed();
}

void CaseContext::all_reduce(View input, View output, Op op, Place place) {
  const AllReduce call{input.dtype, op, input.count};
  const Call record{"all_reduce", call, place};
  if (!gate(record)) return;
  skip_if_unsupported(call);
  Communicator& communicator = services.communicators.of_backend(group, mode_);
  try {
    const Doing doing{services.recorder, Activity::library};
    return communicator.all_reduce(input, output, op, [this] { return services.recorder.is_cancelled(); });
  } catch (const Cancelled&) {
    end(Ending::released);
  } catch (const DeviceLost& error) {
    services.watchdog.fail(Fault::Cause::crash, error.what());
  } catch (const Error& error) {
    const auto* refusal = dynamic_cast<const LibraryError*>(&error);
    leave_with({Kind::exception, describe(place),
                printable(fmt::format("{} at {}: {}", describe(call), describe(place), error.what())),
                refusal == nullptr ? "" : known_error(circumstances(call), refusal->code()), true});
    if (group.size() > 1) services.watchdog.cancel_peers(serial_);
  }
  const Doing doing{services.recorder, Activity::library};
  if (!communicator.recover()) flags_ |= broke_communicator;
  static_cast<void>(proceed());
}

void CaseContext::skip(const std::string& reason) {
  if (!over_) end(Ending::skipped, printable(reason));
  throw Cancelled{};
}

void CaseContext::skip_if_unsupported(const AllReduce& call) {
  if (const auto reason = services.backend.why_unsupported(call)) skip(*reason);
}

MPI_Comm CaseContext::user_comm() {
  flags_ |= used_mpi;
  return user_comm_;
}

void CaseContext::add(Finding finding) {
  if (!over_) services.recorder.add(std::move(finding));
}

void CaseContext::leave_with(Finding finding) {
  if (over_ && !ended_while_unwinding_) return;
  services.recorder.add(std::move(finding));
  end(Ending::left_early);
}

void CaseContext::enter_subcase(std::string path, int line) {
  if (over_) return;
  path_ = combine(hash_text(path, path_), static_cast<u64>(line));
  services.recorder.enter_subcase(std::move(path));
}

std::pair<u64, u64> CaseContext::next_trial() {
  ++trials_;
  return {trials_, combine(key_, trials_)};
}

Circumstances CaseContext::circumstances(const AllReduce& call) const {
  return {services.library, services.modes.at(mode_), call, static_cast<int>(group.size())};
}

Ballot CaseContext::parting_ballot() {
  Recorder& recorder = services.recorder;
  recorder.end(Ending::finished);
  const Ending ending = recorder.ending();
  const u64 signature = combine(static_cast<u64>(ending), path_);
  recorder.arrive_at_gate(signature);
  const bool news = ending == Ending::released || ending == Ending::left_early || recorder.has_news();
  return Ballot{signature, flags_ | (news ? u64{has_news} : 0), recorder.digest()};
}

void CaseContext::clean_up(u64 flags, bool agreed) const {
  const Doing doing{services.recorder, Activity::library};
  if ((flags & broke_communicator) != 0) services.communicators.discard_of_backend(group, mode_);
  if ((flags & used_mpi) == 0) return;
  services.communicators.mark_used(group, test_);
  if (!agreed || (flags & has_news) != 0) services.communicators.discard_for_user(group);
}

}  // namespace dtest::detail
