// doctest's filters and listings. They go by a test's name and suite as written, not as in its id.
#pragma once

#include "cli/doctest_flags.hpp"
#include "plan/plan.hpp"

namespace dtest {

class DoctestSelection {
 public:
  /// Throws UsageError for a pattern that matches no test of the program, if no test is left, and if CTest
  /// runs a test by its name without a launcher.
  explicit DoctestSelection(const DoctestFlags& flags);

  /// The tests that pass the filters, in file order, as `name_tests` leaves them.
  [[nodiscard]] const std::vector<Test>& tests() const { return tests_; }

  /// The answer to the flags' query, for a plan of `tests`, which is a copy of `tests()`.
  [[nodiscard]] std::string listing(const std::vector<Case>& plan, const std::vector<Test>& tests) const;
  /// Gives each case of such a plan the patterns that chose its test.
  void add_requests(std::vector<Case>& plan, const std::vector<Test>& tests) const;

 private:
  DoctestFlags::Query query_;
  std::vector<Test> tests_;
  std::vector<std::vector<Request>> requests_;  ///< One list for each of `tests_`.
  std::vector<Test> as_written_;                ///< One for each of `tests_`.
};

}  // namespace dtest
