// One communicator's algorithm.
#pragma once

#include <dtest/backend.hpp>

#include "backend/mpi/algorithms/routes.hpp"

namespace dtest::mpi {

class Forcing {
 public:
  /// Collective over `members`, which has the ranks of the communicator. `all` must outlive it.
  Forcing(const Algorithms& all, const CommSetup& setup, MPI_Comm members);

  [[nodiscard]] const std::vector<Setting>& at_creation() const { return at_creation_; }
  [[nodiscard]] const std::vector<Setting>& for_call(Collective collective) const;
  [[nodiscard]] std::optional<std::string> why_unable(const Call& call, bool in_place) const;

 private:
  std::string name_;
  int ranks_ = 0;
  std::vector<Setting> at_creation_;
  std::map<Collective, const Route*> routes_;  ///< Those that these ranks can take.
  std::map<Collective, std::string> unmet_;    ///< What the others need.
};

}  // namespace dtest::mpi
