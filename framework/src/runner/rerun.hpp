// --rerun-failed: a plan made of what an earlier run left to do. Everything here throws UsageError.
#pragma once

#include "core/json.hpp"
#include "runner/options.hpp"
#include "runner/plan.hpp"

namespace dtest {

/// Whether the run is to replace the results that it reads.
bool reruns_in_place(const Options& options);

/// On rank 0: the earlier run's level, and its cases that failed or did not run, in a form that can travel.
/// It changes nothing in the folder. `backend` and `ranks` are this job's.
Json read_leftovers(const Options& options, const std::string& backend, std::size_t ranks);

/// On every rank: those cases. `selection` may repeat the earlier run's, and must leave none of them out.
std::vector<Case> plan_leftovers(const Json& leftovers, const std::vector<Test>& tests,
                                 const Selection& selection, Scope scope);

}  // namespace dtest
