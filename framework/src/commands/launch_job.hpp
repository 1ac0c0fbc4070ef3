// MPI cannot take a rank back after it died, so getting past a fatal case means starting the job again.
// The journal tells this process how far each attempt came.
#pragma once

#include "commands/launch_line.hpp"
#include "commands/subprocess.hpp"
#include "runner/options.hpp"

namespace dtest {

/// For the journal of a run without --results. The working directory comes first, as rank 0 may be on a
/// host that shares it and not /tmp.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// `launch_job` for one job of several, whose output goes to files in its `folder`. Gives the exit code, and
/// what the job wrote to standard error.
std::pair<int, std::string> launch_part(const std::string& program, const LaunchRequest& request,
                                        Options options, const std::string& folder, Supervisor& supervisor);

/// Runs the job to its end, and returns the exit code. Calls `tick` about once a second. Throws UsageError.
int launch_job(const std::string& program, LaunchRequest request, const Options& options,
               Supervisor& supervisor, std::function<void()> tick = {});

}  // namespace dtest
