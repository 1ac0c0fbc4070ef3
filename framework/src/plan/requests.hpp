// What was asked for by name has to run.
#pragma once

#include <map>

#include "plan/plan.hpp"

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

}  // namespace dtest
