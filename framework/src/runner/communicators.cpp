#include "runner/communicators.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"

namespace dtest {

template <class Action>
auto Communicators::guarded(const char* what, Action action) {
  recorder_.record({what});
  const Doing doing{recorder_, Activity::library};
  try {
    return action();
  } catch (const DeviceLost& error) {
    watchdog_.fail(Fault::Cause::crash, error.what());
  } catch (const Error& error) {
    watchdog_.fail(Fault::Cause::error, error.what());
  }
}

Communicator& Communicators::of_backend(Group group, std::size_t mode) {
  std::unique_ptr<Communicator>& communicator = of_backend_[{group.size(), mode}];
  if (!communicator) {
    communicator = guarded("the start of a communicator", [&] {
      MPI_Comm bootstrap = peers_.make_comm(group);
      auto made = backend_.connect(bootstrap, mode);
      PMPI_Comm_free(&bootstrap);
      return made;
    });
  }
  return *communicator;
}

MPI_Comm Communicators::for_user(Group group, const void* test) {
  // Freeing one with a call still pending crashes Open MPI, and MPICH has only about 2,000 to give.
  constexpr std::size_t most_kept = 200;
  UserComm& user = for_user_[group.size()];
  if (user.comm != MPI_COMM_NULL && (user.used_by == nullptr || user.used_by == test)) return user.comm;

  const Doing doing{recorder_, Activity::gate};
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
  for (auto& entry : of_backend_) guarded("the end of a communicator", [&] { entry.second->close(); });
  of_backend_.clear();
}

}  // namespace dtest
