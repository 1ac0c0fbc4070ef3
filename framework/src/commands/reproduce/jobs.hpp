// The jobs that `dtest reproduce` starts. Their output is kept from the user. Everything here throws
// UsageError if a job cannot start, and Interrupted after a signal.
#pragma once

#include <optional>

#include "commands/reproduce/showing.hpp"
#include "launcher/job_spec.hpp"
#include "os/supervisor.hpp"
#include "report/run.hpp"

namespace dtest::reproduce {

struct Interrupted {};

/// Whether it is an error, a crash or a hang, so that there is no output to check.
bool is_death(const Failure& failure);

class Jobs {
 public:
  /// `earlier` is the run whose failure is to be shown, and gives the jobs their options.
  Jobs(JobSpec spec, const Run& earlier) : spec_(std::move(spec)), earlier_(earlier) {}

  /// Runs the case again, and if need be ever more of those before it, until it fails as before.
  std::optional<CallScript> record(std::size_t index, const Failure& failure);
  Showing replay(const CallScript& script);

  [[nodiscard]] int count() const { return count_; }

 private:
  /// The `input` is the job's script or its config file.
  Run run(const Command& command, Arguments arguments, const std::string& input);

  JobSpec spec_;
  const Run& earlier_;
  Supervisor supervisor_;
  int count_ = 0;
  bool seeks_death_ = false;
  std::optional<Showing::Symptom> sought_;  ///< For such a failure, how the first replay that failed did so.
};

}  // namespace dtest::reproduce
