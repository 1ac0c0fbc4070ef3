// What the reports record about a run besides its results.
#pragma once

#include "cli/options.hpp"
#include "plan/plan.hpp"
#include "report/run.hpp"

namespace dtest {

/// The options that run a case so many times from that iteration on, each after a space.
std::string repeat_options(std::uint64_t iteration, std::uint64_t repeats);

/// The options that a run must have again in order to be resumed, but for those that its plan stands for.
std::string resume_options(const Options& options);

/// Stands for the cases and their order.
std::string digest_of(const std::vector<Case>& plan);

/// A run of `plan` with no outcome yet. It completes `info.plan`.
Run planned_run(RunInfo info, const std::vector<Case>& plan, const Options& options);

}  // namespace dtest
