// Bugs of real libraries that the suites meet. Each match is as narrow as the bug, so that any other
// failure of the same case still fails. docs/known-defects.md lists them.
#pragma once

#include "backend/backend.hpp"
#include "oracle/explain.hpp"

namespace dtest {

struct Circumstances {
  const Library& library;
  std::string_view mode;
  AllReduce call;
  int ranks;
};

/// The defect that explains every wrong output element, with its link; or nothing.
std::string known_wrong_output(const Circumstances& circumstances, const oracle::Job& job,
                               const oracle::Summary& summary, const oracle::Download& download);

/// The defect that explains why the library refused the call with `code`; or nothing.
std::string known_error(const Circumstances& circumstances, int code);

}  // namespace dtest
