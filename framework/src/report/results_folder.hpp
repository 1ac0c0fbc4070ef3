// The folder of --results, held by one run at a time. Everything here throws UsageError.
#pragma once

#include <filesystem>
#include <memory>

#include "report/own_files.hpp"
#include "report/run.hpp"
#include "util/files.hpp"

namespace dtest {

/// `folder` itself, and the journal and the reports in it.
std::vector<std::filesystem::path> paths_of_results(const std::filesystem::path& folder);

/// Refuses --resume. `why` completes "the journal in `folder` ...".
[[noreturn]] void refuse_resume(const std::filesystem::path& folder, std::string_view why);
inline constexpr std::string_view nothing_to_resume = "is of a run that has finished, so no case would run";

/// Keeps other commands on this host out of a folder, also while `launch` is between two jobs. It creates the
/// folder if need be.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& path);

 private:
  File folder_;
};

class ResultsFolder {
 public:
  /// Creates the folder if need be, and changes nothing that is in it. It refuses one in which a user's file
  /// is in the way. If `command` is given, it also refuses the results of another.
  explicit ResultsFolder(std::filesystem::path path, const std::string& command = "");

  static bool has_journal(const std::filesystem::path& path);
  /// The run in the folder's journal, as far as that goes.
  static Run read(const std::filesystem::path& path);

  /// For a rank that outlives rank 0. `recover` takes the failure as the reason why the journal broke off.
  static void write_root_lost(const std::filesystem::path& path, const Failure& failure);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Sets aside whatever run was here. `trace` is a trace that the new run is about to replace.
  void begin(const Run& run, const std::filesystem::path& trace = {});
  /// Puts the whole of a run that has ended in the place of this one's journal, and writes its reports.
  void rewrite(const Run& run);

  /// The run in the journal. If it breaks off, the stage in progress is recorded as lost.
  [[nodiscard]] Run recover() const;
  /// Goes on with a recovered run.
  void resume(Run& run) const;

  void append(const std::string& lines) const { journal_->write(lines); }
  void write_reports(const Run& run) const;

 private:
  void open_journal();

  std::filesystem::path path_;
  std::unique_ptr<File> journal_;
};

}  // namespace dtest
