#include "report/results_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include <fmt/format.h>

#include "core/json.hpp"
#include "report/formats/formats.hpp"
#include "report/journal.hpp"
#include "report/merge.hpp"
#include "util/errors.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

fs::path prepare(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  if (error)
    throw UsageError(fmt::format("cannot use {} as the results folder: {}", path.string(), error.message()));
  return path;
}

void require_lock(const File& file, const fs::path& folder) {
  if (!file.try_lock()) throw UsageError(fmt::format("another dtest is writing to {}", folder.string()));
}

void replace_own(const fs::path& path, std::string_view contents) {
  require_replaceable(path);
  replace_file(path, contents);
}

std::optional<Failure> read_root_lost(const fs::path& folder) {
  try {
    return parse_json(read_file(folder / lost_root_name, most_bytes_of_settings)).get<Failure>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<fs::path> paths_of_results(const fs::path& folder) {
  std::vector paths{folder / "", folder / journal_name};
  for (const ReportFormat& format : report_formats) paths.push_back(folder / format.file);
  return paths;
}

void refuse_resume(const fs::path& folder, std::string_view why) {
  throw UsageError(fmt::format("--resume: the journal in {} {}. Leave out --resume to start afresh.",
                               folder.string(), why));
}

FolderLock::FolderLock(const fs::path& path) : folder_(prepare(path), O_RDONLY | O_DIRECTORY) {
  require_lock(folder_, path);
}

ResultsFolder::ResultsFolder(fs::path path, const std::string& command) : path_(std::move(path)) {
  require_replaceable(prepare(path_) / journal_name);
  for (const ReportFormat& format : report_formats) {
    if (format.command.empty() || format.command == command) require_replaceable(path_ / format.file);
  }
  if (const std::string owner = command_in(path_); !command.empty() && !owner.empty() && owner != command) {
    const auto title = [](const std::string& name) { return name == "run" ? "a test run" : name; };
    throw UsageError(
        fmt::format("{} holds the results of {}, and this is {}. Name another folder with --results.",
                    path_.string(), title(owner), title(command)));
  }
  open_journal();
}

void ResultsFolder::open_journal() {
  journal_ = std::make_unique<File>(path_ / journal_name, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
  require_lock(*journal_, path_);
}

Run ResultsFolder::read(const fs::path& path) { return journal::replay(read_file(path / journal_name)).run; }

bool ResultsFolder::has_journal(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path / journal_name, error);
  return !error && size > 0;
}

void ResultsFolder::write_root_lost(const fs::path& path, const Failure& failure) {
  try {
    replace_own(path / lost_root_name, to_line(failure));
  } catch (const UsageError&) {
    // ignored: this rank's host need not have the folder
  }
}

void ResultsFolder::begin(const Run& run, const fs::path& trace) {
  set_aside(path_, trace);
  open_journal();
  append(journal::opening(run));
}

void ResultsFolder::rewrite(const Run& run) {
  replace_own(path_ / journal_name, whole_journal(run));
  open_journal();
  write_reports(run);
}

Run ResultsFolder::recover() const {
  const std::string text = read_file(path_ / journal_name);
  journal::Replay replay =
      prefixed((path_ / journal_name).string() + ": ", [&] { return journal::replay(text); });
  Run& run = replay.run;
  if (replay.whole_bytes < text.size()) journal_->truncate(replay.whole_bytes);
  if (text[replay.whole_bytes - 1] != '\n') append("\n");
  if (run.state != Run::State::open) return std::move(run);

  Outcome outcome{.status = Status::failed, .failures = std::move(replay.noted)};
  if (const auto word = read_root_lost(path_)) {
    // A launcher wakes a frozen rank 0 to end it. What it then notes of its peers came of its own absence.
    const auto seen_on_waking = [&](const Failure& noted) {
      return word->kind == Kind::hang && (noted.kind == Kind::hang || noted.kind == Kind::lost);
    };
    std::erase_if(outcome.failures, seen_on_waking);
    outcome.failures.insert(outcome.failures.begin(), *word);
  } else if (outcome.failures.empty() || outcome.failures.back().kind < Kind::hang) {
    const std::string host = run.info.ranks.empty() ? "" : " on " + run.info.ranks.front().host;
    const std::string message =
        fmt::format("the journal breaks off here: rank 0{} was killed, alone or with the whole job", host);
    outcome.failures.insert(outcome.failures.begin(),
                            {.kind = Kind::lost, .site = "process lost", .message = message});
  }
  const std::size_t next = run.next_case();
  for (Failure& failure : outcome.failures) {
    if (failure.rerun.empty()) failure.rerun = rerun_line(run.info, replay.in_case ? run.cases[next].id : "");
  }
  if (replay.in_case) {
    append(journal::finished(next, run.cases[next].outcome = outcome));
  } else {
    const char* stage = next == run.cases.size()        ? "shutdown"
                        : next == 0 || run.attempts > 1 ? "start-up"
                                                        : "between cases";
    append(journal::incident(run.incidents.emplace_back(Incident{stage, outcome})));
  }
  run.state = Run::State::cut_short;
  append(journal::ended(run));
  return std::move(run);
}

void ResultsFolder::resume(Run& run) const {
  for (const ReportFormat& format : report_formats) remove_own(path_ / format.file);
  remove_own(path_ / lost_root_name);
  journal::reopen(run);
  append(journal::resumed());
}

void ResultsFolder::write_reports(const Run& run) const {
  for (const ReportFormat& format : report_formats) {
    const std::string text = format.render(run);
    text.empty() ? remove_own(path_ / format.file) : replace_own(path_ / format.file, text);
  }
  journal_->sync();
}

}  // namespace dtest
