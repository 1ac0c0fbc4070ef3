// What a rank tells rank 0 about itself: after a case that did not simply pass, or when the run is in
// trouble.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace dtest {

/// A stretch of the run with one deadline: start-up, one run of a case, or shutdown.
struct Stage {
  static constexpr std::uint64_t start_up = 0;
  static constexpr std::uint64_t shutdown = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t serial = start_up;  ///< Rises through the run, and means the same on every rank.
  double limit = 0;                 ///< Seconds; 0 for none.
  int group_size = 0;               ///< The first so many active ranks take part; 0 for all ranks.
  int renewals = 0;                 ///< How often the deadline has started anew.
};

enum class Activity : std::uint8_t {
  framework,  ///< dtest's own work.
  test,       ///< The test's own code.
  gate,       ///< Waiting for the group.
  library,    ///< In a call of the backend.
  device,     ///< Waiting for its own device.
};

/// How a rank's part in a case ended.
enum class Ending : std::uint8_t {
  running,
  finished,
  skipped,
  left_early,  ///< By a failure of its own.
  released,    ///< From a call that the others did not make.
};

/// An address that means the same in every process.
struct Frame {
  std::string module;
  std::uint64_t offset = 0;
};

struct RankState {
  int rank = 0;
  std::uint64_t serial = 0;
  Activity activity = Activity::framework;
  Ending ending = Ending::running;
  std::string reason;                 ///< For a skip, or the library's error that came with a release.
  bool unsupported = false;           ///< The skip is one that other ranks may not have met.
  std::uint64_t signature = 0;        ///< Of what it brought to its last gate.
  std::vector<std::string> calls;     ///< The latest of this stage, oldest first.
  std::vector<std::string> subcases;  ///< The latest that it entered, each as a path.
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  int failed_assertions = 0;
  int digests = 0;  ///< How many bounded results are in `digest`.
  std::uint64_t digest = 0;
  std::uint64_t balance = 0;  ///< Both ends of a message XOR the same hash into theirs.
  std::string output;         ///< The end of what it printed in this case.

  // Only for a hang.
  double quiet_seconds = 0;  ///< Since it last came to a gate.
  bool device_behind = false;
  std::vector<Frame> stack;
  std::string waits_in;  ///< The MPI, NCCL or CUDA function on its stack.
};

std::string encode(const RankState& state);
RankState decode_rank_state(std::string_view text);

}  // namespace dtest
