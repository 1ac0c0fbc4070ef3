// The steps of a Job in which the ranks agree on their options, their devices and the plan.
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/mpi/library.hpp"
#include "doctest/selection.hpp"
#include "job/job.hpp"
#include "job/probe.hpp"
#include "job/rerun.hpp"
#include "job/start_up_step.hpp"
#include "job/trace.hpp"
#include "os/build_id.hpp"
#include "plan/fatal_cases.hpp"
#include "plan/shard.hpp"
#include "preflight/checks.hpp"
#include "preflight/json.hpp"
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

}  // namespace

std::vector<std::size_t> Job::fatal_cases() const {
  const Run& run = log_->run();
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
  // --timeout is chosen for a case, and planning millions of them takes longer than one may.
  constexpr double planning_seconds = 120;
  if (options_.level == Level::full) begin_step(planning_seconds);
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
    return Json{{"first", first}, {"fatal", fatal_cases()}};
  };
  const Json start =
      gather_and_decide(peers_, recorder_, "setting up the device and the plan", prepare, open);
  const auto first = start.at("first").get<std::size_t>();
  skip_cases_like(start.at("fatal").get<std::vector<std::size_t>>(), plan_, first);
  return first;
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

}  // namespace dtest
