#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>

#include "commands/reproduce/jobs.hpp"
#include "commands/reproduce/program.hpp"
#include "report/overview.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"
#include "util/portable.hpp"

namespace dtest {
namespace reproduce {
namespace {

namespace fs = std::filesystem;

/// A later one is tried if an earlier one gives no program. They are of different tests.
constexpr std::size_t most_failures_tried = 4;

Run read_earlier(const JobSpec& spec, const Options& options) {
  if (options.paths.size() != 1) throw UsageError("reproduce takes one folder, that was given to --results");
  const std::string& folder = options.paths.front();
  if (!ResultsFolder::has_journal(folder)) throw UsageError("there is no journal in " + folder);
  Run run = prefixed(folder + ": ", [&] { return ResultsFolder::read(folder); });
  if (run.info.command != "run")
    throw UsageError(
        fmt::format("{} holds the results of {}, and not of a test run", folder, run.info.command));
  if (run.info.plan.starts_with("env-matrix") || !spec.matrix.empty())
    throw UsageError(
        fmt::format("reproduce takes one job of an --env-matrix: name its folder, such as {}/env-matrix/1, "
                    "and set its variables",
                    folder));
  if (!run.cases.empty() && run.info.ranks.size() != spec.ranks)
    throw UsageError(
        fmt::format("the run in {} had {}; start as many", folder, counted(run.info.ranks.size(), "rank")));
  return run;
}

fs::path output_path(const Options& options, const std::string& backend) {
  const auto given = options.own.find("output");
  if (given == options.own.end()) throw UsageError("reproduce needs the file to write: --output FILE");
  fs::path path = given->second.back().value;
  const std::string suffix = path.extension();
  if (suffix != ".cpp" && suffix != ".cc" && (suffix != ".c" || backend != "mpi"))
    throw UsageError(fmt::format("--output: a compiler goes by the name, so end it in {}",
                                 backend == "mpi" ? ".c" : ".cpp"));
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(path).parent_path(), ignored))
    throw UsageError("--output: there is no folder " + path.parent_path().string());
  if (fs::exists(fs::symlink_status(path, ignored)))
    throw UsageError(fmt::format("--output: {} exists; remove it, or choose another name", path.string()));
  return path;
}

std::string summary_of(const Shrunk& shrunk) {
  const CallScript& script = shrunk.script;
  const Showing::Symptom symptom = shrunk.showing.symptom;
  u64 calls = 0;
  for (const ScriptStep& step : script.steps)
    calls += step.times * (shrunk.comes_and_goes ? 1 : script.rounds);
  std::string text =
      fmt::format("{} on {}; {} {}.", counted(calls, "call"), counted(script.members.size(), "rank"),
                  describe(script.steps.at(shrunk.showing.step).call),
                  symptom == Showing::Symptom::error   ? "fails"
                  : symptom == Showing::Symptom::crash ? "crashes"
                  : symptom == Showing::Symptom::hang  ? "hangs"
                                                       : "goes wrong");
  if (!shrunk.comes_and_goes) return text;
  return text + fmt::format("\nThe fault comes and goes: it showed in {} of {} rounds ({:.2g}%).",
                            shrunk.showing.wrong_rounds, script.rounds,
                            100.0 * static_cast<double>(shrunk.showing.wrong_rounds) /
                                static_cast<double>(script.rounds));
}

/// On one host, a fault of several would not show.
std::string placing(const std::vector<RankInfo>& ranks) {
  const auto is_elsewhere = [&](const RankInfo& rank) { return rank.host != ranks.front().host; };
  return std::ranges::any_of(ranks, is_elsewhere) ? "  # with the ranks on hosts as below" : "";
}

std::string head_text(const Run& run, const std::string& id, const Failure& failure, const Shrunk& shrunk,
                      const std::string& build) {
  const RunInfo& info = run.info;
  std::string text = fmt::format(
      "{}\nIt exits with 1 if the fault shows, with 0 if not, and with 2 if its set-up fails.\n\n"
      "  {} && mpirun -np {} ./a.out{}\n\n"
      "Library: {}\nJob: {}\nFound by dtest {} in {}:\n  {}\n  {}\n",
      summary_of(shrunk), build, info.ranks.size(), placing(info.ranks), info.backend_version,
      describe_job(info.ranks), info.dtest_version, id, split(failure.message, '\n').front(), failure.rerun);
  for (const int member : shrunk.script.members) {
    const RankInfo& rank = info.ranks.at(static_cast<std::size_t>(member));
    if (shrunk.script.members.size() <= 16)
      text += fmt::format("Rank {}: {}, {} {}\n", member, rank.host, rank.device, rank.uuid);
  }
  for (const auto& [name, version] : info.versions) text += fmt::format("Version of {}: {}\n", name, version);
  for (const auto& [name, value] : info.variables) text += fmt::format("Variable: {}={}\n", name, value);
  return text + (info.other_settings.empty() ? "" : "Settings: " + info.other_settings);
}

/// Throws Error with the reason if there is none.
std::string program_for(Jobs& jobs, const Run& run, std::size_t index, const Failure& failure,
                        const fs::path& output) {
  const std::optional<CallScript> recording = jobs.record(index, failure);
  if (!recording)
    throw Error(
        "it will not repeat: no Trial went wrong again, alone, in many repeats, or after the earlier cases");
  const std::optional<Shrunk> shrunk =
      shrink(*recording, [&](const CallScript& script) { return jobs.replay(script); });
  if (!shrunk)
    throw Error(
        "its case fails again, but the library's calls on one communicator do not; the fault may need a "
        "second communicator, graphs or streams, or be in the test's own code");
  const auto dialect = make_dialect(run.info.backend, shrunk->script);
  const std::string build = fmt::format(fmt::runtime(dialect->build), shell_word(output.filename().string()));
  std::string program =
      write_program(*shrunk, *dialect, head_text(run, run.cases[index].id, failure, *shrunk, build));
  print_lines("  " + indented(summary_of(*shrunk), "  "));
  return program;
}

/// With the index of each one's case. Wrong results come before errors, crashes and hangs.
std::vector<std::pair<std::size_t, const Failure*>> failures_of(const Run& run) {
  std::vector<std::pair<std::size_t, const Failure*>> all;
  for (std::size_t index = 0; index < run.cases.size(); ++index) {
    const Outcome& outcome = run.cases[index].outcome;
    for (const Failure& failure : outcome.failures) {
      if (outcome.status == Status::failed && (failure.kind == Kind::wrong_data || is_death(failure)))
        all.emplace_back(index, &failure);
    }
  }
  std::ranges::stable_sort(all, {}, [](const auto& each) { return is_death(*each.second); });
  return all;
}

int launch_reproduce(const JobSpec& spec, const Options& options) {
  const Run run = read_earlier(spec, options);
  const fs::path output = output_path(options, run.info.backend);
  if (!run.cases.empty() && !make_dialect(run.info.backend, {}))
    throw UsageError("reproduce cannot write the calls of the backend " + run.info.backend);
  Jobs jobs{spec, run};
  std::set<std::size_t> tests;
  for (const auto& [index, wrong] : failures_of(run)) {
    const auto& [id, test, outcome] = run.cases[index];
    if (tests.size() == most_failures_tried || !tests.insert(test).second) continue;
    print_lines("shrinking " + id);
    std::string program;
    try {
      program = program_for(jobs, run, index, *wrong, output);
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      print_lines(fmt::format("  {}", error.what()));
      continue;
    } catch (const Interrupted&) {
      return exit_code::cut_short;
    }
    File{output, O_WRONLY | O_CREAT | O_EXCL}.write(program);
    print_lines(fmt::format("WROTE {} after {}; its head says how to run it", printable_line(output.string()),
                            counted(static_cast<std::size_t>(jobs.count()), "job")));
    return exit_code::passed;
  }
  if (tests.empty())
    throw UsageError(
        fmt::format("the run in {} has no wrong result, error, crash or hang", options.paths.front()));
  print_lines("NO PROGRAM was written");
  return exit_code::failed;
}

int reproduce_main(const CommandLine& line) {
  if (answer_help(line, *line.command, parse_options(line.arguments, {}, line.command->syntax)))
    return exit_code::passed;
  throw UsageError("reproduce starts jobs of its own: dtest launch -np N reproduce DIR --output FILE");
}

}  // namespace
}  // namespace reproduce

Command reproduce_command() {
  return {
      .name = "reproduce",
      .synopsis = "{0} launch -np N reproduce",
      .summary = "Write a program that shows a wrong result",
      .usage =
          R"(Shrinks the first wrong result of a run, or else its first error, crash or hang, and writes a program that shows it
without dtest.

Usage:
  {0} launch -np N reproduce DIR --output FILE

DIR holds the run's results. Start as many ranks as it had, on the same hosts and with the same variables.)",
      .epilogue = R"(
Exit code: 0 the program was written, 1 the fault will not repeat in one, 2 bad usage or set-up, 3 interrupted.)",
      .syntax = {.groups = {OptionGroup::console},
                 .own = {{"output", 'o', "FILE", "The program: NAME.c for MPI, NAME.cpp for the others"}},
                 .takes_paths = true},
      .main = reproduce::reproduce_main,
      .launch = reproduce::launch_reproduce};
}

}  // namespace dtest
