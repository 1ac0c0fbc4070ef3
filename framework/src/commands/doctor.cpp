// The process that the launcher starts only keeps watch. One child looks at the host and another enters MPI,
// so there is a report whatever a driver, a plugin or MPI does.
#include "commands/doctor.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "backend/mpi/lifetime.hpp"
#include "commands/commands.hpp"
#include "commands/doctor_account.hpp"
#include "commands/doctor_findings.hpp"
#include "control/invitation.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "doctor/survey.hpp"
#include "report/console.hpp"

namespace dtest::doctor {
namespace {

using How = Ending::How;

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
  --expect-transport IB     A host without a usable RDMA port is a problem
  --control-address WHERE   Interface or address of rank 0 for the watchdogs
  --timeout SECONDS         Deadline for each step (default 20); 0 for none
  --strict                  A warning fails too
  --color WHEN              auto (default), always or never
  --config FILE             Read options from lines of name = value

A run's other options are accepted and have no effect, so the word doctor can be put into any command.
Exit code: 0 no problem, 2 a problem or bad usage, 3 MPI hung or crashed, so that not all was checked.)";

constexpr auto heeded_options = std::to_array<std::string_view>(
    {"backend", "surplus-ranks", "expect-ranks", "expect-hosts", "control-address", "timeout", "strict",
     "color", "launched-as", "nccl-from"});

Request read_request(const Arguments& arguments) {
  constexpr double forever = 1e7;
  Request request;
  try {
    const Options& options = request.options = parse_options(arguments, environment_entries());
    if (options.given.contains("timeout")) request.timeout = options.timeout > 0 ? options.timeout : forever;
    for (const auto& entry : options.given) {
      if (entry.first == "expect-transport" && request.expects_rdma()) continue;
      if (std::ranges::count(heeded_options, entry.first) == 0)
        request.unheeded.push_back("--" + entry.first);
    }
  } catch (const UsageError& error) {
    request.error = printable(error.what());
  }
  return request;
}

/// Rank 0's part.
int preside(const Request& request, Survey& survey, const Account& own) {
  Ranks ranks;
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
      throw UsageError(tell_apart(ranks, [&](const Facts& facts) { return errors[facts.rank]; }));
    const std::string& choice = request.options.control_address;
    if (!choice.empty()) control = choose_addresses(choice, false).listen;
  } catch (const UsageError& error) {
    print_problem(error.what());
    return exit_code::usage;
  }
  auto [checks, on_nccl] = judge(request, ranks, std::move(probes), survey.size());
  checks.insert(checks.begin(), check_launcher(request.launcher, survey.size()));
  auto routes = plan_routes(ranks, on_nccl, control);
  survey.try_routes(routes, ranks);
  checks.push_back(check_network(ranks, routes));
  return conclude(request, checks, std::ssize(ranks) < survey.size(),
                  request.options.backend == "auto" && !on_nccl);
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
  start_mpi();
  Survey survey{request.timeout, begin};
  account.facts.host = mpi_host_name();
  account.facts.rank = survey.rank();
  if (survey.size() > 1) stand.rank = survey.rank();

  // Only rank 0 fails, as the first rank to do so ends the job.
  bool is_whole = true;
  if (survey.rank() != 0) is_whole = survey.serve(to_line(account));
  stand.code = stand.rank == 0 ? preside(request, survey, account) : exit_code::passed;
  begin("MPI_Finalize", request.timeout + 5);
  if (survey.rank() == 0) is_whole = survey.dismiss();
  if (is_whole) {
    finish_mpi();
  } else if (survey.rank() != 0) {
    std::this_thread::sleep_for(std::chrono::seconds(1));  // The launcher is to take rank 0's exit code.
  }
}

/// The report when MPI gave none: what went wrong, and what this rank found by itself.
int report_alone(const Request& request, Account account, const Stand& stand, const Ending& ending) {
  if (!account.error.empty()) throw UsageError(account.error);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  account.facts.host = printable_line(host.data());
  const bool refused = stand.step == "MPI_Init" && ending.how == How::died;
  std::vector<Check> checks = judge_alone(request, account.facts, account.probe);
  const Remark remark{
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
  return conclude(request, checks, !refused, false);
}

int examine(const Request& request) {
  const auto look = run_apart([&](const Progress& progress) { look_around(request, progress); }, true);
  if (look.how == How::interrupted) return exit_code::cut_short;
  Account account = look.last_line.empty() ? Account{} : parse_json(look.last_line).get<Account>();
  if (look.how != How::returned) account.facts.stalled = account.step + " " + look.text;
  account.error = request.error;

  const auto ending =
      run_apart([&](const Progress& progress) { consult(request, account, progress); }, false);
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

}  // namespace
}  // namespace dtest::doctor

namespace dtest {

int doctor_command(const std::string& program, const Arguments& arguments) {
  const doctor::Request request = doctor::read_request(arguments);
  const Options& options = request.options;
  if (!options.help && !options.version) return doctor::examine(request);
  if (request.launcher.rank != 0) return exit_code::passed;
  if (options.help) {
    print_lines(fmt::format(doctor::usage, printable_line(file_name(program))));
  } else {
    print_version();
  }
  return exit_code::passed;
}

}  // namespace dtest
