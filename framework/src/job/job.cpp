#include "job/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/mpi/library.hpp"
#include "doctest/bridge.hpp"
#include "doctest/googletest.hpp"
#include "doctest/selection.hpp"
#include "job/executor.hpp"
#include "job/gpu_events.hpp"
#include "job/probe.hpp"
#include "job/program.hpp"
#include "job/requests/conformances.hpp"
#include "job/requests/unmet_requests.hpp"
#include "job/rerun.hpp"
#include "job/start_up_step.hpp"
#include "job/trace.hpp"
#include "os/build_id.hpp"
#include "plan/fatal_cases.hpp"
#include "plan/shard.hpp"
#include "preflight/checks.hpp"
#include "preflight/json.hpp"
#include "report/paths.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Endpoint, addresses, port, hello_token, welcome_token)

namespace {

using Contributions = std::vector<Json>;

std::string show_options(const Options& options) {
  std::vector<std::string> words;
  words.reserve(options.given.size());
  for (const auto& [name, value] : options.given)
    words.push_back(fmt::format("--{} {}", name, shell_word(value)));
  return words.empty() ? "no options" : printable(fmt::format("{}", fmt::join(words, " ")));
}

bool names_algorithms(const Options& options) {
  const auto in_id = [](const std::string& id) { return id.find("algo") != std::string::npos; };
  return options.selection.axes.contains("algo") || options.level == Level::full ||
         !options.rerun_failed.empty() || std::ranges::any_of(options.selection.cases, in_id);
}

/// The failed cases that ended an earlier attempt.
std::vector<std::size_t> fatal_cases(const Run& run) {
  std::vector<std::size_t> fatal;
  for (std::size_t index = 0, end = run.next_case(); index < end; ++index) {
    const Outcome& outcome = run.cases[index].outcome;
    const auto is_fatal = [](const Failure& failure) { return ends_job(failure.kind); };
    if (outcome.status == Status::failed && !outcome.interrupted &&
        std::ranges::any_of(outcome.failures, is_fatal))
      fatal.push_back(index);
  }
  return fatal;
}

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

void Job::begin_step(double extra_seconds) const {
  recorder_.begin({Stage::start_up, options_.timeout > 0 ? options_.timeout + extra_seconds : 0},
                  Activity::gate);
}

void Job::connect_watchdogs() {
  constexpr double dialling_seconds = 6;
  begin_step(dialling_seconds);
  const auto introduce_self = [&] {
    if (!invocation_.error.empty()) throw UsageError(invocation_.error);
    return Json{{"options", show_options(options_)}, {"binary", "build " + binary_identity()}};
  };
  const auto open_run = [&](const Contributions& all) {
    require_same(all, "binary", "the ranks run different binaries; copy one build to every host");
    require_same(all, "options",
                 "the ranks were started with different options (a launcher may not pass DTEST_* "
                 "variables on to other hosts)");
    if (options_.resume && options_.results.empty()) throw UsageError("--resume needs --results DIR");
    if (!options_.expected_failures.empty()) expected_ = ExpectedFailures{options_.expected_failures};
    const Addresses addresses = choose_addresses(options_.control_address, setup_.one_host);
    if (!options_.trace.empty() && !options_.list) Trace::check(options_);
    log_ = make_log(invocation_);
    return Json(watchdog_.start_coordinator(peers_.size(), addresses, report_sink()));
  };
  const auto endpoint =
      gather_and_decide(peers_, recorder_, "comparing options", introduce_self, open_run).get<Endpoint>();

  const auto join = [&] {
    return Json(
        peers_.rank() == 0 ||
        watchdog_.join(endpoint, peers_.rank(), [folder = results_path(options_)](const Failure& failure) {
          if (!folder.empty()) ResultsFolder::write_root_lost(folder, failure);
        }));
  };
  gather_and_decide(peers_, recorder_, "joining the side channel", join, [&](const Contributions& joined) {
    watchdog_.stop_listening();
    std::vector<int> apart;
    for (int rank = 0; rank < peers_.size(); ++rank) {
      if (!joined[static_cast<std::size_t>(rank)].get<bool>()) apart.push_back(rank);
    }
    if (!apart.empty() && options_.control_address != "off") {
      print_problem(fmt::format(
          "warning: {} cannot reach rank 0 over TCP (tried: {}).\nEach keeps its own deadline, and a "
          "fault there is reported with less detail. --control-address names an interface to use.",
          name_ranks(apart), fmt::join(endpoint.addresses, ", ")));
    }
    return Json{};
  });
}

void Job::find_devices() {
  begin_step();
  const auto look = [&] {
    if (wants_gpus(options_)) runtime_ = make_runtime(platform_of(options_));
    Probe probe = wants_gpus(options_) ? look_for_gpus(runtime_.get()) : Probe{};
    probe.host = mpi_host_name();
    probe.local_rank = peers_.local_rank();
    probe.pid = getpid();
    if (options_.device) probe.wanted = *options_.device + (options_.devices_ascend ? probe.local_rank : 0);
    // A scheduler may show each process only its own.
    if (!options_.device && options_.gpus_of_rank > 1)
      probe.wanted =
          std::ssize(probe.devices) == options_.gpus_of_rank ? 0 : probe.local_rank * options_.gpus_of_rank;
    return Json(probe);
  };
  const Json decision =
      gather_and_decide(peers_, recorder_, "looking for GPUs", look, [&](const Contributions& probes) {
        placement_ = place_job(Json(probes).get<std::vector<Probe>>(), options_);
        watchdog_.describe(placement_.ranks);
        Json devices = Json::array();
        for (const RankInfo& rank : placement_.ranks)
          devices.push_back(placement_.on_gpus ? rank.ordinal : 0);
        return Json{{"on_gpus", placement_.on_gpus},
                    {"shared", placement_.shared_devices},
                    {"compute_capability", placement_.compute_capability},
                    {"devices", devices},
                    {"host_gpus", fewest_gpus_on_a_host(placement_.ranks)},
                    {"hosts", number_hosts(placement_.ranks)}};
      });

  const auto devices = decision.at("devices").get<std::vector<int>>();
  std::ranges::copy_if(peers_.everyone(), std::back_inserter(active_),
                       [&](int rank) { return devices[static_cast<std::size_t>(rank)] != Binding::idle; });
  device_ = devices[static_cast<std::size_t>(peers_.rank())];
  host_of_ = decision.at("hosts").get<std::vector<int>>();
  host_gpus_ = decision.at("host_gpus").get<int>();
  setup_.shared_devices = decision.at("shared").get<bool>();
  setup_.compute_capability = decision.at("compute_capability").get<int>();
  const bool on_gpus = decision.at("on_gpus").get<bool>();
  entry_ = find_backend(options_.backend != "auto" ? options_.backend : on_gpus ? "nccl" : "mpi");
  if (!on_gpus) runtime_ = make_host_runtime();
}

std::size_t Job::agree_on_plan() {
  const bool reruns = !options_.rerun_failed.empty();
  const auto read = [&](const Contributions&) {
    return read_leftovers(options_, entry_->name, placement_.ranks);
  };
  const Json leftovers = reruns
                             ? gather_and_decide(
                                   peers_, recorder_, "reading the earlier run", [] { return Json{}; }, read)
                             : Json{};
  std::optional<DoctestSelection> chosen;
  const auto prepare = [&] {
    if (reruns) options_ = carry_over(options_, leftovers);
    if (device_ != Binding::idle && !options_.list) {
      const bool is_own_gpu = entry_->platform != "host" && !setup_.shared_devices;
      runtime_->bind(device_, is_own_gpu ? 1 : peers_.local_size());
      watchdog_.watch_device([runtime = runtime_.get()] { return runtime->is_behind(); });
    }
    preflight::Facts facts;
    preflight::add_cheap_facts(facts);
    for (const LibraryChecks* checks : all_library_checks) checks->prepare(library_request(), facts);
    for (const auto& [name, setting] : facts.settings)
      setup_.settings[name] = setting.file.empty() ? environment(name.c_str()) : setting.value;
    setup_.times_calls = invocation_.job_command && invocation_.job_command->times_calls();
    setup_.device = device_;
    setup_.names_algorithms = names_algorithms(options_);
    setup_.wants_profiler = options_.nccl_profiler && !options_.list;
    backend_ = entry_->make(*runtime_, setup_);
    paths_.attach(*backend_);
    if (!options_.expect_transport.empty() && !backend_->reports_paths())
      throw UsageError(fmt::format("--expect-transport: the backend {} names no transport", entry_->name));
    JobCommand* const job_command = invocation_.job_command.get();
    if (job_command != nullptr) job_command->place(host_of_);
    tests_ = job_command != nullptr ? job_command->tests(scope()) : chosen.emplace(options_.doctest).tests();
    plan_ = reruns ? plan_leftovers(leftovers, tests_, options_.selection, scope())
                   : make_plan(tests_, options_.selection, scope());
    if (!reruns) {
      if (chosen) chosen->add_requests(plan_, tests_);
      plan_ = take_shard(std::move(plan_), options_.selection.shard);
    }

    if (job_command != nullptr && device_ != Binding::idle && !options_.list)
      job_command->check(plan_, *runtime_);
    return Json{{"library", backend_->library().description},
                {"plan", digest_of(plan_)},
                {"variables", recorded_variables(options_.varied)},
                {"facts", preflight::without_defaults(facts)}};
  };
  const auto open = [&](const Contributions& all) -> Json {
    require_same(all, "library",
                 fmt::format("the ranks loaded different versions of the {} library", entry_->name));
    require_same(all, "plan",
                 "the ranks planned different cases; a sweep must not depend on the rank or its host", false);
    if (options_.list) {
      std::string ids;
      for (const Case& planned : plan_) ids += (ids.empty() ? "" : "\n") + planned.id;
      if (options_.doctest.query != DoctestFlags::Query::none) ids = chosen->listing(plan_, tests_);
      if (!print_lines(ids)) throw UsageError("cannot write the list to standard output");
      return Json{{"first", 0}, {"fatal", Json::array()}};
    }
    for (const Case& planned : options_.expected_failures.empty() ? std::span<const Case>{} : plan_)
      expected_.consider(planned.id, path_of(*planned.test));
    if (const auto globs = expected_.unmatched(); !globs.empty())
      print_problem(fmt::format("warning: --expected-failures: no case of this run matches '{}'",
                                fmt::join(globs, "', '")));
    RunInfo info = describe_run();
    if (reruns) require_same_libraries(leftovers, info, options_.rerun_failed);
    for (RankInfo& rank : info.ranks) {
      rank.variables = differences(all[static_cast<std::size_t>(rank.rank)].at("variables").get<Variables>(),
                                   info.variables);
    }
    const std::size_t first = log_->open(planned_run(std::move(info), plan_, options_));
    warn_of_set_up(all);
    if (invocation_.job_command) invocation_.job_command->opened(*log_);
    return Json{{"first", first}, {"fatal", fatal_cases(log_->run())}};
  };
  const Json start =
      gather_and_decide(peers_, recorder_, "setting up the device and the plan", prepare, open);
  const auto first = start.at("first").get<std::size_t>();
  skip_cases_like(start.at("fatal").get<std::vector<std::size_t>>(), plan_, first);
  return first;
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

void Job::warn_of_set_up(const Contributions& contributions) {
  for (const RankInfo& rank : placement_.ranks) {
    auto& facts = facts_.emplace_back(contributions.at(facts_.size()).at("facts").get<preflight::Facts>());
    facts.rank = rank.rank;
    facts.host = rank.host;
  }
  std::vector<preflight::Check> checks;
  for (const LibraryChecks* library : all_library_checks)
    std::ranges::move(library->judge(facts_), std::back_inserter(checks));
  checks.insert(checks.end(), {check_shm(facts_, placement_.on_gpus), check_limits(facts_)});
  for (const preflight::Check& check : checks) {
    for (const preflight::Diagnostic& found : check.diagnostics)
      print_problem("warning: " + found.text + "\n" + found.mend);
  }
  std::erase_if(facts_, [&](const preflight::Facts& facts) {
    return !std::ranges::binary_search(active_, facts.rank);
  });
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

  ForcedChoices forced = log_ ? ForcedChoices{log_->run(), fatal_cases(log_->run())} : ForcedChoices{};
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
