#pragma once

#include "cli/command.hpp"

namespace dtest {

/// The life of one rank of a test run, or of another command that runs as a job. It returns only if it never
/// starts MPI, or MPI refuses the job.
int rank_main(const CommandLine& line);

}  // namespace dtest
