// What was asked for by name has to run.
#pragma once

#include <map>
#include <optional>

#include "report/run.hpp"
#include "runner/plan.hpp"

namespace dtest {

/// Gives the cases of a plan their requests.
class RequestBook {
 public:
  /// The same one for the same words. `option` has no dashes.
  Request named(std::string_view option, std::string_view value);

  /// Throws UsageError for a request that no case of `plan` has.
  void require_cases(const std::vector<Case>& plan) const;

 private:
  std::map<std::string, Request> requests_;
};

/// A failure for the requests whose cases were all skipped. `run` has the results of `plan`.
std::optional<Failure> unmet_requests(const std::vector<Case>& plan, const Run& run);

/// A failure for the patterns of --subcase that matched none.
std::optional<Failure> unmatched_subcases();

/// A failure if a rerun line ran without a value that its run had, so that a pass says nothing.
std::optional<Failure> lacking_variables();

}  // namespace dtest
