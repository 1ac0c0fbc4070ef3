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

class Jobs {
 public:
  /// `earlier` is the run whose failure is to be shown, and gives the jobs their options.
  Jobs(JobSpec spec, const Run& earlier) : spec_(std::move(spec)), earlier_(earlier) {}

  /// Runs the case again, and if need be ever more of those before it, until a Trial goes wrong.
  std::optional<CallScript> record(std::size_t index, const Failure& failure);
  Showing replay(const CallScript& script);

  [[nodiscard]] int count() const { return count_; }

 private:
  /// The job's section of that name; empty if it has none. The `input` is its script or its config file.
  std::string run(const Command& command, Arguments arguments, const std::string& input, const char* section);

  JobSpec spec_;
  const Run& earlier_;
  Supervisor supervisor_;
  int count_ = 0;
};

}  // namespace dtest::reproduce
