// What a person reads: the set-up, progress, the first failures, and one verdict.
#pragma once

#include <chrono>
#include <set>

#include "report/digest.hpp"

namespace dtest {

/// Writes whole lines and never moves the cursor, so that it reads well in a log.
class Console {
 public:
  explicit Console(bool color) : color_(color) {}

  void opening(const Run& run);
  /// Failures are held back until their test ends, to be folded. A case's `id` must last until then.
  void result(const std::string& id, const TestRecord& test, const Outcome& outcome);
  void end_test();
  /// One line, if this is the first failure of the run.
  void warn_of_failure(const CaseRecord& record);
  /// Prints a line now and then.
  void progress(std::size_t done, const Run& run);
  /// `folder` holds the reports; empty for none.
  void closing(const Run& run, const std::string& folder);

 private:
  [[nodiscard]] std::string label(std::string_view word, int color) const;

  bool color_;
  TestDigest test_;
  std::set<std::string> shown_;
  std::size_t lines_shown_ = 0;
  bool warned_ = false;
  std::size_t notes_shown_ = 0;
  std::chrono::steady_clock::time_point last_progress_ = std::chrono::steady_clock::now();
};

/// Which rank is where, in a few lines however many ranks there are.
std::string rank_table(const std::vector<RankInfo>& ranks);

/// To stdout, past stdio: the test's thread may have died holding its lock. False if it failed.
bool print_lines(const std::string& text);

/// As `print_lines`, for whole lines that a CI system is meant to obey.
bool print_verbatim(const std::string& lines);

/// "dtest: `text`" on stderr.
void print_problem(const std::string& text);

}  // namespace dtest
