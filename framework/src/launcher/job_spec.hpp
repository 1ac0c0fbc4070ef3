// From the arguments of `dtest launch` to the launcher's command line.
#pragma once

#include "backend/registry.hpp"
#include "cli/command.hpp"
#include "launcher/env_matrix.hpp"

namespace dtest {

/// One job, or one for each combination of `matrix`.
struct JobSpec {
  std::string program;
  const Command* command = nullptr;
  Arguments arguments;  ///< Of that command.

  std::uint64_t ranks = 0;
  std::string launcher = "mpirun";
  Arguments nccl_libs;
  std::optional<std::uint64_t> rounds;
  std::uint64_t max_restarts = 25;
  Arguments launcher_arguments;

  std::vector<Combination> matrix;  ///< Empty without --env-matrix.
  Arguments varied;                 ///< Its variables.
  Combination combination;          ///< The one that this job runs under.
};

std::vector<OptionSpec> launch_options();

/// Takes launch's own options, and leaves the rest for the job's command. Throws UsageError.
JobSpec parse_launch(const CommandLine& line);

/// The request for one combination of the matrix, with `folder` in place of any --results.
JobSpec narrow_to(JobSpec request, const Combination& combination, const std::string& folder);

/// The words before the program. `variables` holds the environment's entries. With `quiet`, Open MPI 4
/// does not bury the verdict under its remarks on the exit code.
Arguments launcher_words(const JobSpec& request, const Library& mpi, const Arguments& variables, bool quiet);

/// The whole command line: those words, this program, the command and its arguments.
Arguments job_words(const JobSpec& spec, bool quiet);

/// The environment in which the ranks load the NCCL of the first --nccl-lib. Throws UsageError if that has
/// none.
Combination library_environment(const JobSpec& spec);

/// How a rerun line starts.
std::string launch_again(const JobSpec& request);

}  // namespace dtest
