// Thousands of cases boiled down to the few things that went wrong in each test.
#pragma once

#include <set>

#include "report/run.hpp"

namespace dtest {

/// The failures of one test that have the same kind and site.
struct DistinctFailure {
  std::string smallest_id;
  Failure smallest;
  Status status = Status::failed;  ///< `known` if none of its cases failed.
  std::vector<std::string_view> ids;
  std::map<std::vector<int>, std::size_t> convictions;  ///< Cases by their culprits.
  std::set<std::string> paths;                          ///< Of its cases; empty text for a case without one.
};

/// The results of one test. It refers to the ids of the run's cases, which must outlive it.
struct TestDigest {
  TestRecord test;
  Tally tally;
  double seconds = 0;
  std::vector<DistinctFailure> failures;
  std::vector<std::string_view> tried;       ///< The points of a sweep that ran.
  std::map<std::string, std::size_t> skips;  ///< Cases by reason.
  std::vector<std::string> notes;            ///< The first few.

  void add(const std::string& id, const Outcome& outcome);
  /// After the last `add`: cases too small to be explained join the finding whose diagnosis fits them.
  void fold();
  /// "212 more cases fail alike: all have count >= 4097"; empty for a single case.
  [[nodiscard]] std::string describe_others(const DistinctFailure& distinct) const;
};

std::vector<TestDigest> digest_tests(const Run& run);

/// The cases of all tests that neither passed nor failed, by their reason.
struct Excuses {
  explicit Excuses(const std::vector<TestDigest>& digests);

  std::map<std::string, std::size_t> skips;
  std::map<std::string, std::size_t> known;
  std::map<std::string, std::string> examples;  ///< One case of each known defect.
};

/// The message, the verdict on who is to blame, what `others` says, and the rerun line.
std::string explain(const Failure& failure, const std::string& others = "");

}  // namespace dtest
