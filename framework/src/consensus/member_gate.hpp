// The gate of a communicator that a test made. A rank that leaves the test votes with the whole case and
// never comes here, so a member must be able to give this wait up.
//
// A late member finds the first round complete even if another has given up on it. It must learn that, or it
// would wait for that member in a call that nothing can release, such as ncclCommFinalize from NCCL 2.31.2.
// So the members confirm in a second round.
#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <vector>

#include "util/portable.hpp"

namespace dtest {

/// Rounds in which every member learns one number of every other.
class Allgather {
 public:
  virtual ~Allgather() = default;
  /// It abandons a round that is not complete.
  virtual void start(u64 own) = 0;
  /// The numbers, once all have come. It does not wait.
  [[nodiscard]] virtual std::optional<std::vector<u64>> test() = 0;
};

std::unique_ptr<Allgather> make_allgather(MPI_Comm members);

class MemberGate {
 public:
  enum class State : std::uint8_t {
    gathering,
    confirming,
    passed,
    released,  ///< This member or another gave up.
    outvoted,  ///< More than half of the members brought one signature, and this one another.
    differed,  ///< The members differ, and this one is with the majority, or there is none.
  };

  MemberGate(Allgather& members, u64 signature);

  /// One step that does not wait. True once the state is final. `gives_up` counts only while it is gathering.
  [[nodiscard]] bool advance(bool gives_up);
  [[nodiscard]] State state() const { return state_; }

 private:
  Allgather& members_;
  u64 signature_;
  State state_ = State::gathering;
};

}  // namespace dtest
