#pragma once

#include <ucc/api/ucc.h>

#include "algorithms.hpp"

namespace dtest::ucc_backend {

/// Throws LibraryError for a status below zero.
ucc_status_t check_ucc(ucc_status_t status, const char* call);

/// A team with a library and a context of its own, as those hold the choice of an algorithm. UCC cannot
/// abort, and ending a context waits for the peers, so without `close` all three stay for the life of the
/// process.
class Team {
 public:
  /// Collective over `members`.
  Team(MPI_Comm members, const std::string& algorithm, int version);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  void close();

  int rank = 0;
  Shape shape;
  ucc_context_h context = nullptr;
  ucc_team_h handle = nullptr;

 private:
  ucc_lib_h library_ = nullptr;
  MPI_Comm bootstrap_ = MPI_COMM_NULL;
};

}  // namespace dtest::ucc_backend
