#include "commands/matrix_folder.hpp"

#include <fmt/format.h>

#include "commands/env_matrix.hpp"
#include "core/errors.hpp"
#include "report/journal.hpp"
#include "report/merge.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

fs::path part_path(const fs::path& top, std::size_t index) {
  return top / "env-matrix" / std::to_string(index + 1);
}

void discard(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) throw UsageError(fmt::format("cannot replace {}: {}", path.string(), error.message()));
}

}  // namespace

MatrixFolder::MatrixFolder(fs::path path, std::string plan, bool resume)
    : path_(std::move(path)), plan_(std::move(plan)), top_(std::make_unique<ResultsFolder>(path_)) {
  if (resume && ResultsFolder::has_journal(path_)) {
    if (journal::replay(read_file(path_ / "journal.jsonl")).run.info.plan == plan_) return;
    throw UsageError(
        fmt::format("--resume: the journal in {} is from another plan. The --env-matrix, binary, options, "
                    "ranks and NCCL_* variables must be the same. Leave out --resume to start afresh.",
                    path_.string()));
  }
  top_->begin({});
  for (std::size_t index = 0; index < EnvMatrix::most_combinations; ++index) discard(part_path(path_, index));
}

fs::path MatrixFolder::folder_of(std::size_t index) const {
  return ResultsFolder{part_path(path_, index)}.path();
}

Run MatrixFolder::collect(std::size_t index) const {
  const fs::path path = part_path(path_, index);
  if (!ResultsFolder::has_journal(path)) return {};
  const ResultsFolder folder{path};
  // A CI system that gathers every junit.xml would count these cases twice.
  for (const char* name : {"results.json", "junit.xml", "report.html"}) discard(path / name);
  return folder.recover();
}

void MatrixFolder::publish(Run& whole) {
  whole.info.plan = plan_;
  replace_file(path_ / "journal.jsonl", whole_journal(whole));
  top_ = std::make_unique<ResultsFolder>(path_);  // The lock went with the old file.
  top_->write_reports(whole);
}

}  // namespace dtest
