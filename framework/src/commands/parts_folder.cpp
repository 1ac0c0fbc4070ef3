#include "commands/parts_folder.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "commands/env_matrix.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "report/journal.hpp"
#include "report/merge.hpp"
#include "runner/launcher.hpp"
#include "runner/run_info.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

void discard(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) throw UsageError(fmt::format("cannot replace {}: {}", path.string(), error.message()));
}

}  // namespace

PartsFolder::PartsFolder(fs::path path, const std::string& kind, std::string plan, bool resume)
    : path_(std::move(path)),
      parts_(path_ / kind),
      plan_(std::move(plan)),
      top_(std::make_unique<ResultsFolder>(path_)) {
  if (resume && ResultsFolder::has_journal(path_)) {
    if (journal::replay(read_file(path_ / "journal.jsonl")).run.info.plan == plan_) return;
    throw UsageError(
        fmt::format("--resume: the journal in {} is from another plan. The binary, options, "
                    "ranks and NCCL_* variables must be the same. Leave out --resume to start afresh.",
                    path_.string()));
  }
  top_->begin({});
  std::error_code absent;
  const std::vector<fs::path> earlier{fs::directory_iterator{parts_, absent}, fs::directory_iterator{}};
  for (const fs::path& each : earlier) {
    if (each.filename().string().find_first_not_of("0123456789") == std::string::npos) discard(each);
  }
}

fs::path PartsFolder::folder_of(std::size_t index) const {
  return ResultsFolder{parts_ / std::to_string(index + 1)}.path();
}

Run PartsFolder::collect(std::size_t index) const {
  const fs::path path = parts_ / std::to_string(index + 1);
  if (!ResultsFolder::has_journal(path)) return {};
  const ResultsFolder folder{path};
  // A CI system that gathers every junit.xml would count these cases twice.
  for (const char* name : report_names) discard(path / name);
  return folder.recover();
}

void PartsFolder::publish(Run& whole) {
  whole.info.plan = plan_;
  replace_file(path_ / journal_name, whole_journal(whole));
  top_ = std::make_unique<ResultsFolder>(path_);  // The lock went with the old file.
  top_->write_reports(whole);
}

std::string plan_of(const std::string& kind, const LaunchRequest& request, const Options& options) {
  constexpr auto incidental = std::to_array<std::string_view>(
      {"results", "resume", "color", "timeout", "control-address", "expect-ranks", "expect-hosts",
       "fail-fast", "github", "baseline", "alpha", "min-effect", "threshold"});
  std::string decisive = fmt::format("{} {}", binary_identity(), request.ranks);
  for (const Combination& combination : request.matrix) decisive += "\n" + axes_of(combination);
  for (const std::string& folder : request.nccl_libs) decisive += "\n" + folder;
  for (const auto& [name, value] : options.given) {
    if (std::ranges::count(incidental, name) == 0) decisive += fmt::format("\n--{} {}", name, value);
  }
  for (const auto& [name, value] : nccl_settings(recorded_variables()))
    decisive += fmt::format("\n{}={}", name, value);
  return fmt::format("{} {:016x}", kind, hash_text(decisive));
}

}  // namespace dtest
