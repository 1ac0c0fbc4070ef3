// From the arguments of `dtest launch` to the launcher's command line.
#pragma once

#include "backend/backend.hpp"
#include "commands/commands.hpp"
#include "commands/env_matrix.hpp"

namespace dtest {

struct LaunchRequest {
  std::uint64_t ranks = 0;
  std::string launcher = "mpirun";
  Arguments nccl_libs;
  std::optional<std::uint64_t> rounds;
  std::uint64_t max_restarts = 25;
  Arguments launcher_arguments;
  Arguments test_arguments;
  std::vector<Combination> matrix;  ///< Empty without --env-matrix.
  Arguments varied;                 ///< Its variables.
  Combination combination;          ///< The one that this job runs under.
};

/// Takes its own options, and leaves the rest for the run. Throws UsageError.
LaunchRequest parse_launch(const Arguments& arguments);

/// "run", "bench" or "locate".
std::string command_of(const LaunchRequest& request);

/// The request for one combination of the matrix, with `folder` in place of any --results.
LaunchRequest narrow_to(LaunchRequest request, const Combination& combination, const std::string& folder,
                        const Library& mpi);

/// The words before the program. `variables` holds the environment's entries. With `quiet`, Open MPI 4
/// does not bury the verdict under its remarks on the exit code.
Arguments launcher_words(const LaunchRequest& request, const Library& mpi, const Arguments& variables,
                         bool quiet);

/// The environment in which a program loads the NCCL in `folder`. Throws UsageError if it has none.
Combination with_nccl_in(const std::string& folder);

/// How a rerun line starts.
std::string launch_again(const std::string& program, const LaunchRequest& request);

}  // namespace dtest
