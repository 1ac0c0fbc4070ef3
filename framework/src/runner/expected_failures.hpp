// The file of --expected-failures: a glob a line, and after " # " the reason.
#pragma once

#include "core/result.hpp"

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

    [[nodiscard]] bool matches(const std::string& id, const std::string& test) const;
  };
  std::vector<Entry> entries_;
};

}  // namespace dtest
