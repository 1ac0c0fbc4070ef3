// A trace in Chrome's JSON format, which Perfetto reads too. docs/reference/results.md describes it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <dtest/monitor.hpp>

namespace dtest::monitor {

/// One rank's events, each a line that ends in a comma. Times are nanoseconds since the trace began.
class TraceEvents {
 public:
  explicit TraceEvents(int rank) : rank_(rank) {}

  void name_process(std::string_view name);
  void add_case(std::string_view id, std::int64_t start, std::int64_t end);
  void add_mark(std::string_view name, std::int64_t time);
  /// `shift` takes the record's times to the trace's.
  void add(const ActivityRecord& record, std::int64_t shift);

  std::string text;

 private:
  void add_slice(int track, std::string_view category, std::string_view name, std::int64_t start,
                 std::int64_t end, std::string_view arguments);
  void name_track(int track, std::string_view name);

  int rank_;
  std::set<int> named_;
};

/// What the file says of itself.
struct TraceSummary {
  std::string plan;           ///< Tells runs apart.
  std::int64_t origin = 0;    ///< Time 0, in microseconds since 1970.
  std::size_t next_case = 0;  ///< The earlier ones of the plan are accounted for.
  std::uint64_t records = 0;
  std::uint64_t dropped = 0;
  std::uint64_t cases_left_out = 0;  ///< Those over the limit of size. Their records count as dropped.
  std::int64_t clock_error = 0;      ///< In nanoseconds.
  std::vector<std::string> gaps;     ///< What else is missing.
  std::string unfinished;            ///< What is missing if the run gets no further.

  /// All that is missing, in sentences.
  [[nodiscard]] std::vector<std::string> missing() const;
};

/// Each write ends with the summary, and the next one starts over it. So the file is whole JSON, and says
/// what it lacks, whenever its writer dies. Methods throw UsageError.
class TraceFile {
 public:
  static constexpr std::size_t default_limit = 200'000'000;

  /// Refuses a path that cannot take a trace. It changes no file.
  static void check(const std::string& path);

  /// With `resume`, it goes on with a trace of the same plan, and otherwise starts anew.
  TraceFile(std::string path, const TraceSummary& fresh, bool resume, std::size_t limit = default_limit);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile();

  /// The last quarter of the limit is kept for cases that failed.
  [[nodiscard]] bool has_room(std::size_t bytes, bool failed) const;
  /// After an error the file is as it was before the call.
  void write(std::string_view events, std::int64_t time);

  TraceSummary summary;

 private:
  bool take_over();

  std::string path_;
  int descriptor_;
  std::size_t limit_;
  std::size_t events_end_ = 0;
  std::string ending_;
};

}  // namespace dtest::monitor
