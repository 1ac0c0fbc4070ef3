// The process that the launcher starts only keeps watch. One child looks at the host and another enters MPI,
// so there is a report whatever a driver, a plugin or MPI does.
#include "commands/doctor.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/backend.hpp"
#include "backend/mpi/library.hpp"
#include "commands/commands.hpp"
#include "control/advice.hpp"
#include "control/invitation.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "doctor/glance.hpp"
#include "doctor/survey.hpp"
#include "platform/runtime.hpp"
#include "report/console.hpp"
#include "runner/launcher.hpp"
#include "runner/probe.hpp"

namespace dtest {
namespace {

using doctor::Check;
using doctor::Facts;
using doctor::Progress;
using doctor::Severity;
using How = doctor::Ending::How;

constexpr const char* usage = R"(Checks the set-up of a job, and says how to mend what it finds.

Usage:
  {0} doctor [options]                This host alone
  mpirun -np N {0} doctor [options]   The ranks of a job, under any launcher
  {0} launch -np N doctor [options]

Options:
  --backend NAME            auto (default), nccl, mpi or gloo
  --surplus-ranks WHAT      With more ranks than GPUs: refuse (default), idle or share
  --expect-ranks N          Any other number of ranks is a problem
  --expect-hosts N          Any other number of hosts is a problem
  --control-address WHERE   Interface or address of rank 0 for the watchdogs
  --timeout SECONDS         Deadline for each step (default 20); 0 for none
  --strict                  A warning fails too
  --color WHEN              auto (default), always or never
  --config FILE             Read options from lines of name = value

A run's other options are accepted and have no effect, so the word doctor can be put into any command.
Exit code: 0 no problem, 2 a problem or bad usage, 3 MPI hung or crashed, so that not all was checked.)";

constexpr auto heeded_options =
    std::to_array<std::string_view>({"backend", "surplus-ranks", "expect-ranks", "expect-hosts",
                                     "control-address", "timeout", "strict", "color"});

struct Request {
  Launcher launcher = detect_launcher();
  Options options;
  std::string error;  ///< Why the options could not be read.
  double timeout = doctor_timeout;

  [[nodiscard]] bool may_use_nccl() const { return options.backend == "auto" || options.backend == "nccl"; }
};

Request read_request(const Arguments& arguments) {
  constexpr double forever = 1e7;
  Request request;
  try {
    const Options& options = request.options = parse_options(arguments, environment_entries());
    if (options.given.contains("timeout")) request.timeout = options.timeout > 0 ? options.timeout : forever;
  } catch (const UsageError& error) {
    request.error = printable(error.what());
  }
  return request;
}

/// What one rank tells rank 0.
struct Account {
  Facts facts;
  Probe probe{.cause = "the search for GPUs broke off"};
  std::string error;
  std::string step;  ///< What it was about to do.
};

DTEST_JSON_FIELDS(Account, facts, probe, error, step)

void add_gpus(Account& account, const Request& request) {
  const auto runtime = make_cuda_runtime();
  try {
    account.probe = look_for_gpus(runtime.get());
  } catch (const Error& error) {
    account.probe.cause = printable(error.what());
  }
  if (!runtime) return;
  try {
    auto versions = runtime->versions();
    account.facts.versions["CUDA runtime"] = versions["cuda_runtime"];
    account.facts.versions["CUDA driver"] = versions["cuda_driver"];
  } catch (const Error&) {
    // ignored: the search for GPUs has met the same error
  }
  try {
    if (request.may_use_nccl())
      account.facts.versions["NCCL"] = find_backend("nccl")->make(*runtime, {})->library().description;
  } catch (const Error& error) {
    account.facts.nccl_error = printable(error.what());
  }
}

void look_around(const Request& request, const Progress& progress) {
  Account account;
  const auto begin = [&](const char* step) {
    account.step = step;
    progress(to_line(account), request.timeout);
  };
  begin("reading the host's settings");
  account.facts = doctor::cheap_facts(request.may_use_nccl());
  doctor::add_host_facts(account.facts);
  std::string options;
  for (const auto& [name, value] : request.options.given)
    options += fmt::format("{}--{} {}", options.empty() ? "" : " ", name, shell_word(value));
  account.facts.versions.insert({{"dtest", "build " + binary_identity()},
                                 {"MPI", mpi_library().description},
                                 {"options", options.empty() ? "no options" : printable_line(options)}});
  begin("asking CUDA for the GPUs");
  if (wants_gpus(request.options)) add_gpus(account, request);
  begin("loading NCCL's plugins");
  if (request.may_use_nccl()) doctor::add_nccl_facts(account.facts);
  begin("ending");
}

struct Findings {
  std::vector<Check> checks;
  bool on_nccl = false;
};

Check check_gpus(const Request& request, const std::vector<Probe>& probes, bool& on_gpus) {
  Check check{"GPUs"};
  Options options = request.options;
  options.expect_ranks = options.expect_hosts = std::nullopt;
  Placement placement;
  try {
    placement = place_job(probes, options);
    on_gpus = placement.on_gpus;
  } catch (const UsageError& error) {
    on_gpus = true;
    // Its last line says what to do.
    std::string text = error.what();
    const bool lacks_gpus = text.ends_with(see_doctor);
    if (lacks_gpus) text.resize(text.rfind('\n'));
    const std::size_t last = text.rfind('\n');
    const char* repair =
        "nvidia-smi must list a GPU there: load or update the driver, check CUDA_VISIBLE_DEVICES, "
        "and ask for GPUs (Docker: --gpus all; Slurm: --gpus-per-node). ";
    check.remarks.push_back(
        {Severity::problem, text.substr(0, last), (lacks_gpus ? repair : "") + text.substr(last + 1)});
    return check;
  }
  if (!wants_gpus(options)) return {"GPUs", fmt::format("--backend {} uses none", options.backend), {}, true};
  if (!on_gpus) {
    check.remarks.push_back({Severity::note,
                             "there is no NVIDIA GPU, so a run tests MPI on the CPU\n" + probes.front().cause,
                             "If there should be one, --backend nccl makes this a problem."});
    return check;
  }
  std::set<std::string> models;
  std::set<std::string> used;
  std::size_t idle = 0;
  for (const RankInfo& rank : placement.ranks) {
    idle += rank.idle ? 1 : 0;
    if (rank.idle) continue;
    models.insert(rank.device);
    used.insert(rank.uuid);
  }
  check.summary = fmt::format("{} for {}{}: {}", counted(used.size(), "GPU"), counted(probes.size(), "rank"),
                              idle == 0 ? "" : fmt::format(", {} of them idle", idle),
                              printable_line(fmt::format("{}", fmt::join(models, ", "))));
  if (placement.shared_devices)
    check.remarks.push_back({Severity::note, placement.notice, "To test those, give each rank a GPU."});
  return check;
}

Check check_size(const Request& request, const std::vector<Probe>& probes) {
  Options options = request.options;
  try {
    options.expect_ranks = options.expect_hosts = std::nullopt;
    place_job(probes, options);
  } catch (const UsageError&) {
    return {"size", "it depends on the GPUs", {}, true};
  }
  try {
    place_job(probes, request.options);
    return {"size", "as expected"};
  } catch (const UsageError& error) {
    return {"size",
            "",
            {{Severity::problem, error.what(), "Correct the launcher's number of ranks or its hosts."}}};
  }
}

Check check_launcher(const Launcher& launcher, int size) {
  const std::string mpi = mpi_library().description;
  if (size == 1 && launcher.size > 1) {
    return {"launcher",
            "",
            {{Severity::problem,
              fmt::format("{} started {} ranks ({}={}), but MPI sees a job of 1; only rank 0 was checked",
                          launcher.name, launcher.size, launcher.size_variable, launcher.size),
              launcher_advice(launcher, mpi)}}};
  }
  return {"launcher", launcher.name.empty() && size == 1
                          ? "none; this is one rank of " + mpi
                          : fmt::format("{} started {} of {}", launcher.name.empty() ? "it" : launcher.name,
                                        counted(static_cast<std::size_t>(size), "rank"), mpi)};
}

/// All that needs no further message. `size` ranks should have given an account.
Findings judge(const Request& request, const doctor::Ranks& ranks, std::vector<Probe> probes, int size) {
  Findings findings{{doctor::check_answers(ranks, size), doctor::check_program(ranks)}};
  const auto add = [&](Check check) { findings.checks.push_back(std::move(check)); };
  for (const doctor::Members& host : doctor::by_host(ranks)) {
    for (std::size_t local = 0; local < host.size(); ++local) {
      Probe& probe = probes.at(static_cast<std::size_t>(host[local] - ranks.data()));
      probe.host = host[local]->host;
      probe.local_rank = static_cast<int>(local);
    }
  }
  bool on_gpus = std::ranges::any_of(probes, [](const Probe& probe) { return !probe.devices.empty(); });
  if (std::ssize(ranks) == size) {
    add(check_gpus(request, probes, on_gpus));
    if (request.options.expect_ranks || request.options.expect_hosts) add(check_size(request, probes));
  } else {
    add({"GPUs", "they are shared out among all ranks, and some are missing", {}, true});
  }
  const bool on_nccl = findings.on_nccl = on_gpus && request.may_use_nccl();
  if (wants_gpus(request.options)) add(doctor::check_cuda(ranks));
  if (request.may_use_nccl()) {
    add(doctor::check_nccl(ranks, on_nccl));
    add(doctor::check_plugins(ranks, on_nccl));
    add(doctor::check_variables(ranks, on_nccl));
    add(doctor::check_names(ranks, true));
    add(doctor::check_interfaces(ranks, on_nccl));
  } else {
    add({"NCCL", fmt::format("--backend {} does not use it", request.options.backend), {}, true});
  }
  add(doctor::check_cpus(ranks, on_nccl));
  add(doctor::check_shm(ranks, on_nccl));
  add(doctor::check_limits(ranks));
  return findings;
}

/// Prints the report, and returns the exit code.
int conclude(const Request& request, const std::vector<Check>& checks, bool cut_short) {
  std::string text = doctor::render(checks, use_color(request.options.color, request.launcher.name.empty()));
  std::vector<std::string> unheeded;
  for (const auto& entry : request.options.given) {
    if (std::ranges::count(heeded_options, entry.first) == 0) unheeded.push_back("--" + entry.first);
  }
  if (!unheeded.empty()) text += fmt::format("\nWithout effect here: {}.", fmt::join(unheeded, ", "));
  const std::size_t problems = doctor::count_remarks(checks, Severity::problem);
  const std::size_t warnings = doctor::count_remarks(checks, Severity::warning);
  const bool fails = problems > 0 || (warnings > 0 && request.options.strict);
  text += fmt::format("\n\n{}  {}, {}",
                      cut_short ? "CUT SHORT"
                      : fails   ? "NOT READY"
                                : "READY",
                      counted(problems, "problem"), counted(warnings, "warning"));
  const bool printed = print_lines(text);
  if (!printed) print_problem("cannot write the report to standard output");
  return cut_short ? exit_code::cut_short : fails || !printed ? exit_code::usage : exit_code::passed;
}

/// Rank 0's part.
int preside(const Request& request, doctor::Survey& survey, const Account& own) {
  doctor::Ranks ranks;
  std::vector<Probe> probes;
  std::map<int, std::string> errors;
  for (const auto& [rank, text] : survey.hear(to_line(own))) {
    auto account = parse_json(text).get<Account>();
    if (!account.error.empty()) errors[rank] = account.error;
    ranks.push_back(std::move(account.facts));
    probes.push_back(std::move(account.probe));
  }
  std::string control;
  try {
    if (errors.size() == ranks.size() &&
        std::ranges::all_of(errors, [&](const auto& each) { return each.second == own.error; }))
      throw UsageError(own.error);
    if (!errors.empty())
      throw UsageError(doctor::tell_apart(ranks, [&](const Facts& facts) { return errors[facts.rank]; }));
    const std::string& choice = request.options.control_address;
    if (!choice.empty()) control = choose_addresses(choice, false).listen;
  } catch (const UsageError& error) {
    print_problem(error.what());
    return exit_code::usage;
  }
  auto [checks, on_nccl] = judge(request, ranks, std::move(probes), survey.size());
  checks.insert(checks.begin(), check_launcher(request.launcher, survey.size()));
  auto routes = doctor::plan_routes(ranks, on_nccl, control);
  survey.try_routes(routes, ranks);
  checks.push_back(doctor::check_network(ranks, routes));
  return conclude(request, checks, std::ssize(ranks) < survey.size());
}

/// What the child in MPI tells its parent.
struct Stand {
  std::string step = "MPI_Init";
  int rank = 0;
  int code = -1;  ///< Once this rank's part is done.
};

DTEST_JSON_FIELDS(Stand, step, rank, code)

void consult(const Request& request, Account account, const Progress& progress) {
  Stand stand{.rank = request.launcher.rank};
  const auto begin = [&](const std::string& step, double seconds) {
    stand.step = step;
    progress(to_line(stand), seconds);
  };
  // Another rank may still be waiting for its driver.
  begin("MPI_Init", 2 * request.timeout + 0.25 * request.launcher.local_size);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  doctor::Survey survey{request.timeout, begin};
  std::array<char, MPI_MAX_PROCESSOR_NAME + 1> host{};
  int length = 0;
  MPI_Get_processor_name(host.data(), &length);
  account.facts.host = printable_line(host.data());
  account.facts.rank = survey.rank();
  if (survey.size() > 1) stand.rank = survey.rank();

  // Only rank 0 fails, as the first rank to do so ends the job.
  bool is_whole = true;
  if (survey.rank() != 0) is_whole = survey.serve(to_line(account));
  stand.code = stand.rank == 0 ? preside(request, survey, account) : exit_code::passed;
  begin("MPI_Finalize", request.timeout + 5);
  if (survey.rank() == 0) is_whole = survey.dismiss();
  if (is_whole) {
    MPI_Finalize();
  } else if (survey.rank() != 0) {
    std::this_thread::sleep_for(std::chrono::seconds(1));  // The launcher is to take rank 0's exit code.
  }
}

/// The report when MPI gave none: what went wrong, and what this rank found by itself.
int report_alone(const Request& request, Account account, const Stand& stand, const doctor::Ending& ending) {
  if (!account.error.empty()) throw UsageError(account.error);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  account.facts.host = printable_line(host.data());
  const bool refused = stand.step == "MPI_Init" && ending.how == How::died;
  Request alone = request;
  alone.options.expect_ranks = alone.options.expect_hosts = std::nullopt;
  std::vector<Check> checks = judge(alone, {account.facts}, {account.probe}, 1).checks;
  std::erase_if(checks, [](const Check& check) {
    return check.remarks.empty() && (check.name == "ranks" || check.name == "program");
  });
  const doctor::Remark remark{
      Severity::problem,
      fmt::format("{}; only rank 0 was checked",
                  ending.how == How::interrupted ? "the job was stopped while rank 0 was at: " + stand.step
                                                 : stand.step + " " + ending.text),
      refused
          ? "Read MPI's own message above. " + launcher_advice(request.launcher, mpi_library().description)
          : "Read MPI's own message, if there is one: it may end a job over a host that it cannot reach. "
            "Check the routes and the firewall between the hosts, and that all have this program and its "
            "libraries. For a large or slow job, raise --timeout."};
  checks.insert(checks.begin(), {"launcher", "", {remark}});
  return conclude(request, checks, !refused);
}

}  // namespace

int doctor_command(const std::string& program, const Arguments& arguments) {
  const Request request = read_request(arguments);
  if (request.options.help || request.options.version) {
    if (request.launcher.rank != 0) return exit_code::passed;
    if (request.options.help) print_lines(fmt::format(usage, printable_line(file_name(program))));
    if (!request.options.help) print_version();
    return exit_code::passed;
  }

  const auto look =
      doctor::run_apart([&](const Progress& progress) { look_around(request, progress); }, true);
  if (look.how == How::interrupted) return exit_code::cut_short;
  Account account = look.last_line.empty() ? Account{} : parse_json(look.last_line).get<Account>();
  if (look.how != How::returned) account.facts.stalled = account.step + " " + look.text;
  account.error = request.error;

  const auto ending =
      doctor::run_apart([&](const Progress& progress) { consult(request, account, progress); }, false);
  const Stand stand = ending.last_line.empty() ? Stand{.rank = request.launcher.rank}
                                               : parse_json(ending.last_line).get<Stand>();
  if (ending.how == How::returned) return stand.code;
  if (stand.rank == 0 && stand.code < 0) return report_alone(request, account, stand, ending);
  if (stand.rank == 0) {
    print_problem(fmt::format("after the report, {} {}", stand.step, ending.text));
    return stand.code == exit_code::passed ? exit_code::cut_short : stand.code;
  }
  // The first failure ends the job, so let rank 0 speak. Where all fail alike, its report is enough.
  std::this_thread::sleep_for(std::chrono::seconds(ending.how == How::interrupted ? 1 : 2));
  if (stand.rank == 1 && stand.step != "MPI_Init" && stand.code < 0 && ending.how != How::interrupted)
    print_problem(fmt::format("rank 1: {} {}", stand.step, ending.text));
  return stand.step == "MPI_Init" && ending.how == How::died ? exit_code::usage : exit_code::cut_short;
}

}  // namespace dtest
