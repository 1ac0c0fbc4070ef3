// The results folder of --env-matrix. Each combination has a folder inside it, whose journal is the truth.
// The journal and reports at the top are merged from those. Everything here throws UsageError.
#pragma once

#include <memory>

#include "report/results_folder.hpp"

namespace dtest {

class MatrixFolder {
 public:
  /// `plan` is a digest of all that decides what runs. Unless it resumes that plan, it removes the earlier
  /// run.
  MatrixFolder(std::filesystem::path path, std::string plan, bool resume);

  /// Creates it if need be. Combinations are counted from 0.
  [[nodiscard]] std::filesystem::path folder_of(std::size_t index) const;

  /// The combination's run, or an open and empty one if it has no journal.
  [[nodiscard]] Run collect(std::size_t index) const;

  /// Replaces the journal and the reports.
  void publish(Run& whole);

 private:
  std::filesystem::path path_;
  std::string plan_;
  std::unique_ptr<ResultsFolder> top_;
};

}  // namespace dtest
