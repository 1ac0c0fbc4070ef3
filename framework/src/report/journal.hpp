// The journal's format: one JSON record a line. docs/reference/results.md describes it.
#pragma once

#include <string>
#include <string_view>

#include "report/run.hpp"

namespace dtest::journal {

inline constexpr int format_version = 1;

// Each gives whole lines.
std::string opening(const Run& run);
std::string resumed();
std::string started(std::size_t index);
/// A failure of the stage in progress, in case its result is never written.
std::string noted(const Failure& failure);
std::string finished(std::size_t index, const Outcome& outcome);
std::string incident(const Incident& incident);
/// It replaces an earlier one of that name.
std::string section(const std::string& name, const std::string& json);
std::string ended(const Run& run);

struct Replay {
  Run run;
  std::size_t whole_bytes = 0;  ///< Up to a torn last line.
  /// If the journal breaks off:
  bool in_case = false;        ///< `run.next_case()` had started.
  std::vector<Failure> noted;  ///< What was known of the stage in progress.
};

/// Throws UsageError, naming the line, for anything but a journal of a known version.
Replay replay(std::string_view text);

/// What resuming does to a run: an interrupted case counts as not run.
void reopen(Run& run);

}  // namespace dtest::journal
