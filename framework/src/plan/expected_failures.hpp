// The file of --expected-failures: a glob a line, and after " # " the reason.
#pragma once

#include "core/result.hpp"
#include "util/glob_index.hpp"

namespace dtest {

class ExpectedFailures {
 public:
  ExpectedFailures() = default;
  /// Throws UsageError if the file cannot be read.
  explicit ExpectedFailures(const std::string& path);

  /// Makes a failed case a known one if a glob matches its id, or `test`, which is "suite/name".
  void apply(const std::string& id, const std::string& test, Outcome& outcome) const;

  /// Notes which globs the case would match.
  void consider(const std::string& id, const std::string& test);
  /// The globs that no case matched.
  [[nodiscard]] std::vector<std::string> unmatched() const;

 private:
  struct Entry {
    std::string glob;
    std::string description;
    bool matched = false;
  };

  /// The entries that match, in no order.
  [[nodiscard]] std::vector<std::size_t> matches(const std::string& id, const std::string& test,
                                                 bool unmatched_only) const;

  std::vector<Entry> entries_;
  GlobIndex index_;
  std::multimap<std::string, std::size_t> by_suite_;
};

}  // namespace dtest
