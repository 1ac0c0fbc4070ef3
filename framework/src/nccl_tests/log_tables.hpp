// The tables in the output of nccl-tests, from 2019 on, as they stand there.
#pragma once

#include <map>
#include <optional>
#include <set>

#include <dtest/types.hpp>

#include "core/result.hpp"
#include "nccl_tests/limits.hpp"

namespace dtest {

/// Half a row. "N/A" is none.
struct LogFigures {
  std::optional<double> time_us;
  std::optional<double> algbw;
  std::optional<double> busbw;
  std::optional<double> wrong;
};

struct LogRow {
  std::size_t line = 0;  ///< In JSON, its place among the results.
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  Dtype dtype = Dtype::float32;
  std::optional<Op> op;
  int root = -1;
  std::vector<LogFigures> halves;  ///< Out of place, then in place.
};

/// One launch.
struct LogTable {
  std::size_t line = 0;           ///< Of its header.
  const char* row_word = "line";  ///< What a message calls the place of a row.
  std::string label;              ///< The name that pdsh or the like put before its lines, or empty.
  std::string program;            ///< Empty in older logs.
  std::string commands;           ///< The lines since the table before that name a *_perf program.
  std::vector<RankInfo> ranks;    ///< Those in rank 0's group.
  std::uint64_t least_ranks = 0;  ///< The size of that group if no rank after the last listed one is lost.
  bool has_gaps = false;          ///< Lines of ranks below the last are lost, so this is an excerpt.
  std::uint64_t grouped = 1;
  std::uint64_t graph = 0;
  std::uint64_t unalign = 0;
  int sync = 0;
  bool cpu_time = false;
  bool counts_wrong = true;  ///< In older logs that column is the greatest error, which need not be 0.
  std::vector<LogRow> rows;
  bool passed = false;  ///< By its footer.
};

struct Log {
  std::vector<LogTable> tables;
  std::map<std::string, std::set<std::string>> facts;
  std::vector<std::string> problems;  ///< In a text, each starts with its line.
  std::size_t rows = 0;               ///< In all tables.

  void add_problem(std::string problem) {
    problems.push_back(std::move(problem));
    side_limits::launches.check(problems.size());
  }
};

/// `text` is decoded. Throws UsageError, naming the line, for a table that it cannot read.
Log parse_log(std::string_view text);

/// Whether `text` is the file that nccl-tests writes under -J, even if it was cut short.
bool is_nccl_tests_json(std::string_view text);

/// Reads that file as one table. It holds the job's whole environment, of which nothing is kept or quoted.
/// Throws UsageError.
Log parse_nccl_tests_json(std::string_view text);

}  // namespace dtest
