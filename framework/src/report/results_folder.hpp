// The folder of --results, held by one run at a time. Everything here throws UsageError.
#pragma once

#include <array>
#include <filesystem>

#include "report/files.hpp"
#include "report/run.hpp"

namespace dtest {

/// What a run leaves in its folder.
inline constexpr const char* journal_name = "journal.jsonl";
inline constexpr std::array report_names{"junit.xml", "results.json", "report.html", "samples.csv"};

/// `folder` itself, and each of those in it.
std::vector<std::filesystem::path> paths_of_results(const std::filesystem::path& folder);

class ResultsFolder {
 public:
  /// Creates the folder if need be, and changes nothing that is in it.
  explicit ResultsFolder(std::filesystem::path path);

  static bool has_journal(const std::filesystem::path& path);

  /// For a rank that outlives rank 0. `recover` takes the failure as the reason why the journal broke off.
  static void leave_word(const std::filesystem::path& path, const Failure& failure);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Replaces whatever run was here.
  void begin(const Run& run) const;

  /// The run in the journal. If it breaks off, the stage in progress is recorded as lost.
  [[nodiscard]] Run recover() const;
  /// Goes on with a recovered run.
  void resume(Run& run) const;

  void append(const std::string& lines) const { journal_.write(lines); }
  void write_reports(const Run& run) const;

 private:
  void remove_reports() const;

  std::filesystem::path path_;
  File journal_;
};

}  // namespace dtest
