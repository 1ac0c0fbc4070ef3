// After the last case: repeats each distinct wrong result on other groups, to find the rank that it follows.
#pragma once

#include "cli/options.hpp"
#include "plan/plan.hpp"
#include "report/run_log.hpp"
#include "world/case_context.hpp"

namespace dtest {

/// The data of a case's repeat, counted from 0.
u64 data_key(const Case& planned, const Options& options, u64 repeat);

struct Laboratory {
  Services& services;
  const Options& options;
  const std::vector<Case>& plan;
  Group active;
  /// Runs a case on all active ranks, and leaves them in step.
  std::function<void(const Case&)> run;
};

/// For rank 0.
bool has_experiments(const Laboratory& laboratory, const Run& run);

/// All active ranks call it. `log` is set on rank 0 only.
void run_experiments(const Laboratory& laboratory, RunLog* log);

}  // namespace dtest
