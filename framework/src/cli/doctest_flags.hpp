// doctest's own command line, as far as dtest takes it. docs/reference/command-line.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace dtest {

struct DoctestFlags {
  enum class Query : std::uint8_t { none, count, test_cases, test_suites };

  /// By the flag's long name, in doctest's syntax: patterns with commas between them.
  std::map<std::string, std::string> filters;
  int subcase_levels = -1;  ///< How deep the subcase filters reach; -1 for all the way.
  bool case_sensitive = false;
  bool no_skip = false;
  Query query = Query::none;

  /// The value of each flag that was given, by its long name, for comparing between ranks.
  std::map<std::string, std::string> given;

  /// Whether a filter's pattern matches `name`. Case counts only under --case-sensitive.
  [[nodiscard]] bool matches(const std::string& pattern, const std::string& name) const;
};

/// Takes doctest's flags out of `arguments`, and puts dtest's in place of those that only differ in name.
/// `takes_value` says whether dtest's own option of a name takes a value. Throws UsageError.
DoctestFlags take_doctest_flags(std::vector<std::string>& arguments,
                                const std::function<bool(const std::string&)>& takes_value);

/// The flags that change what a case does once it is chosen, each after a space.
std::string rerun_flags(const DoctestFlags& flags);

/// A backslash takes the meaning from a comma or from another backslash.
std::vector<std::string> split_patterns(std::string_view list);

}  // namespace dtest
