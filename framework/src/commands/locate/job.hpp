// The search as a job.
#pragma once

#include "commands/locate/search.hpp"
#include "job/job_command.hpp"

namespace dtest::locate {

struct Settings {
  Strategy strategy;
  std::size_t timed_bytes = 0;  ///< 0 for the platform's default, as with the next.
  std::size_t large_bytes = 0;
  double step_timeout = 0;  ///< 0 for none, as with the next.
  double timeout = 0;
  int attempts = 1;
  bool needs_gpus = false;   ///< No backend was named, so the job must not fall back to MPI.
  bool is_launched = false;  ///< Whether `dtest launch` restarts the job.
  std::string rerun;         ///< The options that gave these settings.
};

std::shared_ptr<JobCommand> make_job(Settings settings);

}  // namespace dtest::locate
