#include "job/job.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "doctest/bridge.hpp"
#include "doctest/googletest.hpp"
#include "job/executor.hpp"
#include "job/gpu_events.hpp"
#include "job/program.hpp"
#include "job/requests/conformances.hpp"
#include "job/requests/unmet_requests.hpp"
#include "job/rerun.hpp"
#include "job/trace.hpp"
#include "report/paths.hpp"
#include "util/errors.hpp"

namespace dtest {

namespace {

/// Fails a run for what no single case shows.
void add_failure(RunLog& log, const std::string& stage, Failure failure) {
  if (std::ranges::count(log.run().incidents, stage, &Incident::stage) > 0) return;
  failure.rerun = rerun_line(log.run().info, "");
  log.add_incident({stage, {.status = Status::failed, .failures = {failure}}});
}

/// As `add_failure`, but a run in which nothing ran says so by itself.
void fail_run(RunLog& log, const std::string& stage, std::optional<Failure> failure) {
  const Tally tally{log.run()};
  if (failure && tally[Status::passed] + tally[Status::known] + tally[Status::failed] > 0)
    add_failure(log, stage, std::move(*failure));
}

}  // namespace

Job::Job(const Invocation& invocation, Recorder& recorder, Watchdog& watchdog)
    : invocation_(invocation), options_(invocation.options), recorder_(recorder), watchdog_(watchdog) {
  recorder_.set_rank(setup_.rank = peers_.rank());
  setup_.one_host = peers_.local_size() == peers_.size();
}

void Job::run() {
  connect_watchdogs();
  find_devices();
  const std::size_t first_case = agree_on_plan();
  if (!options_.list) {
    if (options_.watch_gpus) watch_gpu();
    set_up();
    execute(first_case);
    if (options_.watch_gpus) collect_gpu_events();
  }
  collect_googletest_strays();
  watchdog_.watch_device({});
  const ActivityScope activity{recorder_, Activity::device};
  backend_.reset();
  runtime_.reset();
}

void Job::watch_gpu() {
  if (device_ == Binding::idle || entry_->platform != "cuda") return;
  recorder_.watch_gpu(
      [read = gpu_watch_.emplace(runtime_->properties(device_).uuid).reader()] { return to_line(read()); });
}

void Job::collect_gpu_events() {
  const auto read = gpu_watch_ ? gpu_watch_->reader() : nullptr;
  gpu_watch_.reset();
  const std::vector<std::string> texts = peers_.collect(peers_.everyone(), read ? to_line(read()) : "");
  if (log_) record_gpu_events(*log_, texts);
}

void Job::set_up() {
  recorder_.record({"the program's set_up"});
  try {
    const ActivityScope activity{recorder_, Activity::test};
    set_up_program();
  } catch (const Error& error) {
    // The other ranks may be waiting for this one in a call of the user's own.
    watchdog_.fail(Fault::Cause::error, error.what());
  }
  const ActivityScope activity{recorder_, Activity::gate};
  peers_.barrier(peers_.everyone());
}

void Job::require_all_tested(const ForcedChoices& forced) const {
  if (Tally{log_->run()}[Status::failed] == 0) fail_run(*log_, "rerun", lacking_variables());
  fail_run(*log_, "algorithms", forced.untested(options_));
  const Selection& selection = options_.selection;
  std::optional<Failure> unmet = unmet_requests(plan_, log_->run());
  // A rerun or a shard need not have a call for each path.
  if (!unmet && selection.shard.count == 1 && options_.rerun_failed.empty() &&
      (plan_.size() > 1 || selection.cases.empty())) {
    // A benchmark registers memory only if it was asked to.
    unmet = unmet_intents(invocation_.job_command || selection.axes.contains("memory"),
                          std::ranges::count(plan_, MemoryKind::window, &Case::memory) > 0,
                          options_.comm_options, log_->run());
  }
  fail_run(*log_, "selection", std::move(unmet));
  const bool is_part = selection.shard.count > 1 || !selection.axes.empty() || !options_.rerun_failed.empty();
  if (auto failure = sum_up_conformances(plan_, *log_, is_part))
    add_failure(*log_, "conformance", std::move(*failure));
  if (invocation_.job_command || !options_.rerun_failed.empty()) return;
  if (selection.shard.count == 1 && log_->run().attempts == 1)
    fail_run(*log_, "subcases", unmatched_subcases());
  if (selection.suites.empty() && selection.cases.empty() && selection.tests.empty() &&
      options_.doctest.filters.empty() && detail::test_sources().empty())
    fail_run(*log_, "GoogleTest", googletest::tests_left_out());
}

void Job::execute(std::size_t first_case) {
  Communicators communicators{peers_, *backend_, recorder_, watchdog_, scope(), options_.comm_options};
  Services services{peers_,
                    recorder_,
                    watchdog_,
                    *runtime_,
                    *backend_,
                    communicators,
                    entry_->name,
                    backend_->library(),
                    device_,
                    setup_.shared_devices,
                    options_.strict,
                    paths_,
                    {backend_->known_defects()},
                    !options_.trace.empty()};

  if (options_.record_trials) services.trial_log.emplace();
  if (options_.record_last_trials && log_)
    services.trial_log.value().on_trial = [&](const CallScript& script) {
      log_->set_section(recording_section, to_line(script));
    };
  if (!options_.trace.empty()) {
    // CUPTI would slow down what a command times.
    const bool kernels = runtime_->has_streams() && !invocation_.job_command;
    recorder_.record({"the start of the trace"});
    trace_ = std::make_shared<Trace>(peers_, active_, options_, placement_.ranks, plan_, first_case, kernels);
  }

  // A library that cannot start at all is one error of set-up, not a failure of every case.
  const auto first = std::ranges::find(std::span{plan_}.subspan(first_case), "", &Case::skip_reason);
  if (std::to_address(first) != plan_.data() + plan_.size() && !first->test->connects_itself) {
    const Group group = Group{active_}.first(static_cast<std::size_t>(first->ranks));
    const Variant variant = first->if_offered ? Variant{.mode = first->variant.mode} : first->variant;
    if (std::ranges::binary_search(group, peers_.rank())) communicators.of_backend(group, variant);
  }
  peers_.barrier(peers_.everyone());

  ForcedChoices forced = log_ ? ForcedChoices{log_->run(), fatal_cases()} : ForcedChoices{};
  const auto shortfall =
      Executor{services, options_, active_, log_.get(), placement_.ranks, expected_, forced, trace_.get()}
          .run(plan_, first_case);
  if (log_) {
    fail_run(*log_, "duration", shortfall);
    for (const LibraryChecks* checks : all_library_checks)
      fail_run(*log_, "transport",
               checks->judge_transports(RunCoverage{log_->run()}.all.transports, facts_, library_request()));
    if (log_->run().next_case() == plan_.size()) require_all_tested(forced);
  }
  if (trace_) trace_->stop();
  {
    recorder_.record({"the program's tear_down"});
    const ActivityScope activity{recorder_, Activity::test};
    tear_down_program();
  }
  communicators.close_all();
  peers_.barrier(peers_.everyone());
}

}  // namespace dtest
