#include "commands/parts_folder.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "commands/env_matrix.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "runner/launcher.hpp"
#include "runner/variables.hpp"

namespace dtest {

namespace fs = std::filesystem;

PartsFolder::PartsFolder(fs::path path, const std::string& kind, const std::string& command,
                         std::size_t count)
    : path_(std::move(path)), parts_(path_ / kind), command_(command), top_(path_, command) {
  if (count > 0) require_plain_folder(parts_);
  for (std::size_t number = 1; number <= count; ++number) require_own_part(parts_ / std::to_string(number));
}

void PartsFolder::open(std::string plan, bool resume) {
  plan_ = std::move(plan);
  if (!resume || !ResultsFolder::has_journal(path_)) return top_.begin({.info = {.command = command_}});
  const Run earlier = ResultsFolder::read(path_);
  if (earlier.info.plan != plan_) {
    throw UsageError(
        fmt::format("--resume: the journal in {} is from another plan. The binary, options, "
                    "ranks and NCCL_* variables must be the same. Leave out --resume to start afresh.",
                    path_.string()));
  }
  is_finished_ = earlier.state == Run::State::complete && earlier.next_case() == earlier.cases.size();
}

void PartsFolder::refuse_finished() const {
  throw UsageError(
      fmt::format("--resume: the journal in {} is of a run that has finished, so no case would run. "
                  "Leave out --resume to start afresh.",
                  path_.string()));
}

fs::path PartsFolder::folder_of(std::size_t index) const {
  const fs::path path = parts_ / std::to_string(index + 1);
  require_own_part(path);
  return ResultsFolder{path}.path();
}

Run PartsFolder::collect(std::size_t index) const {
  const fs::path path = parts_ / std::to_string(index + 1);
  if (!ResultsFolder::has_journal(path)) return {};
  const ResultsFolder folder{path};
  // A CI system that gathers every junit.xml would count these cases twice.
  for (const char* name : report_names) remove_own(path / name);
  return folder.recover();
}

void PartsFolder::publish(Run& whole) {
  whole.info.plan = plan_;
  whole.info.command = command_;
  top_.rewrite(whole);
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
