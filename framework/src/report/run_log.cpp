#include "report/run_log.hpp"

#include <fmt/format.h>

#include "report/experiments.hpp"
#include "report/github.hpp"
#include "report/journal.hpp"
#include "report/overview.hpp"
#include "util/errors.hpp"
#include "util/poll.hpp"
#include "util/text.hpp"

#include <algorithm>
#include <utility>

namespace dtest {
namespace {

double seconds_since(std::chrono::steady_clock::time_point start) {
  const auto microseconds =
      std::chrono::round<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
  return static_cast<double>(microseconds.count()) / 1e6;
}

}  // namespace

RunLog::RunLog(Settings settings) : settings_(std::move(settings)) {
  run_.info.command = settings_.command;
  if (settings_.folder.empty()) return;
  if (!settings_.is_launched) lock_.emplace(settings_.folder);
  folder_ = std::make_unique<ResultsFolder>(settings_.folder, settings_.command);
}

void RunLog::append(const std::string& lines) const {
  if (opened_) folder_->append(lines);
}

void RunLog::require_resumable(const Run& earlier, const RunInfo& now) const {
  if (earlier.info.plan != now.plan) {
    refuse_resume(
        settings_.folder,
        fmt::format("is from another plan. The binary, cases, seed, ranks, backend and the libraries' "
                    "settings must be the same: that run had {} cases on {} ranks with seed {} and {} {}",
                    earlier.cases.size(), earlier.info.ranks.size(), earlier.info.seed, earlier.info.backend,
                    earlier.info.backend_version));
  }
  if (const std::string difference = other_hardware(earlier.info.ranks, now.ranks); !difference.empty())
    refuse_resume(settings_.folder, "is from other hardware: " + difference);
  if (earlier.is_finished() && !settings_.is_part) refuse_resume(settings_.folder, nothing_to_resume);
}

std::size_t RunLog::open(Run planned) {
  const std::scoped_lock lock{mutex_};
  if (settings_.resume && ResultsFolder::has_journal(settings_.folder)) {
    if (Run earlier = folder_->recover(); !earlier.cases.empty()) {
      require_resumable(earlier, planned.info);
      folder_->resume(planned = std::move(earlier));
    } else if (earlier.state == Run::State::cut_short) {
      // An attempt that hung or crashed before it had a plan still fails the run.
      journal::reopen(earlier);
      planned.incidents = std::move(earlier.incidents);
    }
  }
  if (folder_ && planned.attempts == 1) {
    folder_->begin(planned, settings_.trace);
    for (const Incident& incident : planned.incidents) folder_->append(journal::incident(incident));
  }
  run_ = std::move(planned);
  earlier_seconds_ = run_.seconds;
  opened_ = folder_ != nullptr;
  settings_.presenter->opening(run_);
  return run_.next_case();
}

void RunLog::start(std::size_t index) {
  const std::scoped_lock lock{mutex_};
  current_ = index;
  case_began_ = Clock::now();
  if (opened_) append(journal::started(index));
}

void RunLog::note(Failure failure, bool provisional) {
  // Without the lock if need be: one write to the journal disturbs no other.
  const std::unique_lock lock{mutex_, std::try_to_lock};
  append(journal::noted(failure));
  if (!provisional) noted_.push_back(std::move(failure));
}

void RunLog::finish(std::size_t index, Outcome outcome, const std::optional<std::string>& repeats) {
  const std::scoped_lock lock{mutex_};
  record(index, std::move(outcome), repeats);
}

void RunLog::set_section(const std::string& name, std::string json) {
  const std::scoped_lock lock{mutex_};
  append(journal::section(name, run_.sections[name] = std::move(json)));
  if (name == experiments_section) apply_experiments(run_);
}

void RunLog::add_incident(Incident incident) {
  const std::scoped_lock lock{mutex_};
  record(std::move(incident));
}

void RunLog::record(Incident incident) {
  settings_.presenter->incident(run_.incidents.emplace_back(std::move(incident)));
  append(journal::incident(run_.incidents.back()));
}

void RunLog::record(std::size_t index, Outcome outcome, const std::optional<std::string>& repeats) {
  CaseRecord& record = run_.cases.at(index);
  outcome.seconds = seconds_since(case_began_);
  for (Failure& failure : outcome.failures) failure.rerun = rerun_line(run_.info, record.id, repeats);
  if (std::ranges::count(outcome.failures, true, &Failure::is_stray_write) > 0)
    stray_writes_.push_back(index);
  record.outcome = std::move(outcome);
  current_.reset();
  noted_.clear();
  if (opened_) append(journal::finished(index, record.outcome));
  settings_.presenter->finished(run_, index);
}

int RunLog::close() {
  const std::scoped_lock lock{mutex_};
  return conclude(Run::State::complete);
}

void RunLog::open_without_plan() {
  if (!folder_ || opened_) return;
  const bool is_needed = settings_.reads_earlier && ResultsFolder::has_journal(settings_.folder);
  if (is_needed && !has_passed(settings_.folder)) return;
  folder_->begin(run_);
  opened_ = true;
}

void RunLog::refuse(const std::string& why, bool interrupted) {
  const std::scoped_lock lock{mutex_};
  open_without_plan();
  const Failure failure{
      .kind = interrupted ? Kind::lost : Kind::exception, .site = "set-up", .message = printable(why)};
  run_.incidents.push_back(
      {"start-up", {.status = Status::failed, .failures = {failure}, .interrupted = interrupted}});
  run_.state = interrupted ? Run::State::cut_short : Run::State::setup_failed;
  append(journal::incident(run_.incidents.back()) + journal::ended(run_));
  if (opened_) folder_->write_reports(run_);
  if (settings_.github) report_to_github(run_, exit_code_of(run_));
}

int RunLog::cut_short(Outcome outcome, const std::string& stage, Run::State state,
                      std::optional<Incident> besides) {
  // The lock is never given back. A main thread that died holding it cannot interfere either.
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  poll([&] { return mutex_.try_lock() || Clock::now() > deadline; });

  run_.state = state;
  for (Failure& failure : outcome.failures) {
    if (failure.kind != Kind::crash || stray_writes_.empty()) continue;
    failure.message += fmt::format(
        "\nthis may be the late effect of a write outside a buffer, in {}{}",
        run_.cases[stray_writes_.front()].id,
        stray_writes_.size() == 1 ? "" : " and " + counted(stray_writes_.size() - 1, "later case"));
    // The memory of a rank that crashed may have been spoilt by another.
    if (!failure.culprits.empty()) failure.suspects = std::exchange(failure.culprits, {});
  }
  outcome.failures.insert(outcome.failures.end(), noted_.begin(), noted_.end());
  try {
    open_without_plan();
    if (current_) {
      record(*current_, std::move(outcome));
    } else {
      for (Failure& failure : outcome.failures) failure.rerun = rerun_line(run_.info, "");
      record(Incident{stage, std::move(outcome)});
    }
    if (besides) record(std::move(*besides));
  } catch (const UsageError& error) {
    print_problem(error.what());
  }
  return conclude(state);
}

int RunLog::conclude(Run::State state) {
  run_.state = state;
  run_.seconds = earlier_seconds_ + seconds_since(began_);
  try {
    append(journal::ended(run_));
    if (opened_) folder_->write_reports(run_);
  } catch (const UsageError& error) {
    print_problem(
        fmt::format("{}\nThe reports are incomplete. The run had {}.", error.what(), Tally{run_}.describe()));
    const int code = state == Run::State::cut_short ? exit_code::cut_short : exit_code::usage;
    if (settings_.github) report_to_github(run_, code);
    return code;
  }
  settings_.presenter->closing(run_, opened_ && settings_.name_folder ? settings_.folder : "");
  if (settings_.github) report_to_github(run_, exit_code_of(run_));
  return exit_code_of(run_);
}

}  // namespace dtest
