// One communicator for each group size and mode, made when first needed and kept for later cases.
#pragma once

#include <deque>
#include <map>

#include "backend/backend.hpp"
#include "control/peers.hpp"
#include "control/watchdog.hpp"

namespace dtest {

/// Making or closing one is collective over its group, and a failure ends the run: the other ranks may be
/// blocked inside the library, where nothing can release them.
class Communicators {
 public:
  Communicators(const Peers& peers, Backend& backend, Recorder& recorder, Watchdog& watchdog)
      : peers_(peers), backend_(backend), recorder_(recorder), watchdog_(watchdog) {}

  Communicator& of_backend(Group group, std::size_t mode);
  /// The one behind `World::mpi`. A test never gets one that another test used, and may have left messages
  /// on.
  MPI_Comm for_user(Group group, const void* test);
  void mark_used(Group group, const void* test) { for_user_.at(group.size()).used_by = test; }

  /// The next case gets a new one. An old MPI communicator is never freed, as messages may be under way.
  void discard_of_backend(Group group, std::size_t mode) { of_backend_.erase({group.size(), mode}); }
  void discard_for_user(Group group) { for_user_.at(group.size()).comm = MPI_COMM_NULL; }

  void close_all();

 private:
  template <class Action>
  auto guarded(const char* what, Action action);

  const Peers& peers_;
  Backend& backend_;
  Recorder& recorder_;
  Watchdog& watchdog_;
  std::map<std::pair<std::size_t, std::size_t>, std::unique_ptr<Communicator>> of_backend_;

  struct UserComm {
    MPI_Comm comm = MPI_COMM_NULL;
    const void* used_by = nullptr;
    std::deque<MPI_Comm> earlier;
  };
  std::map<std::size_t, UserComm> for_user_;
};

}  // namespace dtest
