// What the reports record about a run besides its results.
#pragma once

#include "report/run.hpp"
#include "runner/options.hpp"
#include "runner/plan.hpp"

namespace dtest {

/// The options that repeat a case's data and verdict, each after a space.
std::string rerun_options(const Options& options, const std::string& backend);

/// Those that say how often to run it.
std::string repeat_options(const Options& options);

/// The options that chose the run's cases.
std::string selection_options(const Options& options);
std::string repeat_options(std::uint64_t iteration, std::uint64_t repeats);

std::string utc_now();

/// Stands for the cases and their order.
std::string digest_of(const std::vector<Case>& plan);

/// A run of `plan` with no outcome yet. It completes `info.plan`.
Run planned_run(RunInfo info, const std::vector<Case>& plan, const Options& options);

}  // namespace dtest
