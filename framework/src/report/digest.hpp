// Thousands of cases boiled down to the few things that went wrong in each test.
#pragma once

#include "report/run.hpp"

namespace dtest {

/// The failures of one test that have the same kind and site.
struct DistinctFailure {
  std::string first_id;
  const Failure* first = nullptr;  ///< Points into the run.
  Status status = Status::failed;  ///< `known` if none of its cases failed.
  std::size_t cases = 0;
  std::vector<std::string> other_ids;  ///< A few.
};

struct TestDigest {
  TestRecord test;
  Tally tally;
  double seconds = 0;
  std::vector<DistinctFailure> failures;
  std::map<std::string, std::size_t> skips;  ///< Cases by reason.
  std::vector<std::string> notes;            ///< The first few.
};

std::vector<TestDigest> digest_tests(const Run& run);

/// `known` for a known defect in a case that fails for another reason; otherwise the case's status.
Status status_of(const Failure& failure, const Outcome& outcome);

/// The message, the verdict on who is to blame, and the rerun line.
std::string explain(const Failure& failure);

}  // namespace dtest
