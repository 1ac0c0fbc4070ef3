// --rerun-failed: a plan made of what an earlier run left to do. Everything here throws UsageError.
#pragma once

#include "cli/options.hpp"
#include "core/json.hpp"
#include "plan/plan.hpp"

namespace dtest {

/// The options of the run in a rerun line, which stand there from --backend on.
Arguments arguments_in(const std::string& rerun_line);

/// Whether the run is to write to the folder that it reads.
bool reruns_in_place(const Options& options);

/// On rank 0: the earlier run's set-up, and its cases that failed or did not run, in a form that can travel.
/// It changes nothing in the folder. `backend` and `ranks` are this job's, and must be those of that run.
Json read_leftovers(const Options& options, const std::string& backend, const std::vector<RankInfo>& ranks);

/// On every rank: `options`, with those of the earlier run that a failure may need to show.
Options carry_over(Options options, const Json& leftovers);

/// On rank 0: with another library or other settings, a pass would say nothing about a failure.
void require_same_libraries(const Json& leftovers, const RunInfo& now, const std::string& folder);

/// On every rank: those cases. `selection` may repeat the earlier run's, and must leave none of them out.
std::vector<Case> plan_leftovers(const Json& leftovers, const std::vector<Test>& tests,
                                 const Selection& selection, const Scope& scope);

}  // namespace dtest
