#pragma once

#include <utility>

#include "commands/launch_job.hpp"
#include "core/errors.hpp"

namespace dtest {

/// A job would not go on with its journal, so the whole cannot be resumed here.
class ResumeRefused : public UsageError {
 public:
  using UsageError::UsageError;
};

/// `launch_job` for one job of several, whose output goes to files in its `folder`. Gives the exit code, and
/// what the job wrote to standard error. Throws ResumeRefused.
std::pair<int, std::string> launch_part(const std::string& program, const LaunchRequest& request,
                                        Options options, const std::string& folder, Supervisor& supervisor);

/// Starts the job in a folder of its own with `flag`, which makes it run nothing. Returns an exit code, and
/// has said why, if it has a slip in its options: that must not cost the results of an earlier run.
std::optional<int> rehearse(const std::string& program, const LaunchRequest& request,
                            const Combination& combination, Options options, const char* flag,
                            Supervisor& supervisor);

}  // namespace dtest
