// Bugs of real libraries that the suites meet. Each match is as narrow as the bug, so that any other
// failure of the same case still fails. docs/known-defects.md lists them.
#pragma once

#include <dtest/backend.hpp>

#include "oracle/samples.hpp"

namespace dtest {

struct Circumstances {
  const Library& library;
  std::string_view mode;
  Call call;
  int ranks;
};

/// The defect that explains every wrong output element, with its link; or nothing.
std::string known_wrong_output(const Circumstances& circumstances, const oracle::Scene& scene);

/// The defect that explains why the library refused the call with `code`; or nothing.
std::string known_error(const Circumstances& circumstances, int code);

/// The defect that explains a leak of this resource on so many ranks; or nothing.
std::string known_leak(const Library& library, std::string_view resource, int ranks);

/// The defect with which the call would end the process; or nothing.
std::string known_crash(const Circumstances& circumstances);

}  // namespace dtest
