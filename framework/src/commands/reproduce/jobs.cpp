#include "commands/reproduce/jobs.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "job/rerun.hpp"
#include "launcher/job.hpp"
#include "os/redirect.hpp"
#include "os/scratch_folder.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"

namespace dtest {

Command replay_command();

namespace reproduce {

namespace {

std::string section_of(const Run& run, const char* name) {
  return run.sections.contains(name) ? run.sections.at(name) : "";
}

/// How the run's last failed case ended early, if it did.
std::optional<Showing::Symptom> death_in(const Run& run) {
  std::optional<Showing::Symptom> symptom;
  run.each([&](const auto&, const auto&, const Outcome& outcome) {
    for (const Failure& failure : outcome.failures) {
      if (symptom || !is_death(failure)) continue;
      symptom = failure.kind == Kind::exception ? Showing::Symptom::error
                : failure.kind == Kind::hang    ? Showing::Symptom::hang
                                                : Showing::Symptom::crash;
    }
  });
  return symptom;
}

}  // namespace

bool is_death(const Failure& failure) { return ends_job(failure.kind) || failure.kind == Kind::exception; }

Run Jobs::run(const Command& command, Arguments arguments, const std::string& input) {
  const ScratchFolder scratch;
  const std::string results = scratch.path() + "/results";
  arguments.insert(arguments.begin(), {"--results", results, "--scratch-results", "--github=off"});
  replace_file(scratch.path() + "/input", input);
  arguments.push_back((command.syntax.takes_paths ? "" : "--config=") + scratch.path() + "/input");
  JobSpec spec = spec_;
  spec.command = &command;
  spec.arguments = arguments;
  spec.max_restarts = 0;
  const ScopedEnvironment environment{library_environment(spec)};
  std::string errors;
  int code = 0;
  {
    const Options options = parse_options(arguments, {}, command.syntax);
    const Redirect out{STDOUT_FILENO};
    const Redirect err{STDERR_FILENO};
    code = launch_job(spec, options, supervisor_);
    errors = err.text();
  }
  ++count_;
  if (supervisor_.was_interrupted()) throw Interrupted{};
  Run run = ResultsFolder::has_journal(results) ? ResultsFolder::read(results) : Run{};
  if (run.cases.empty() && code == exit_code::usage)
    throw UsageError("a job did not start:\n" + printable(trimmed(errors)));
  return run;
}

std::optional<CallScript> Jobs::record(std::size_t index, const Failure& failure) {
  const Command tests{.name = "run", .syntax = test_run_syntax()};
  const bool died = is_death(failure);
  // A write beside a buffer may crash the replay, whose memory lies otherwise.
  seeks_death_ = died || failure.site.starts_with("write ");
  sought_.reset();
  const auto attempt = [&](Arguments arguments, std::size_t earlier) -> std::optional<CallScript> {
    std::string cases;
    for (std::size_t at = index - std::min(earlier, index); at <= index; ++at) {
      const auto& [id, test, outcome] = earlier_.cases[at];
      if (at == index || outcome.status == Status::passed) cases += fmt::format("case = \"{}\"\n", id);
    }
    arguments.insert(arguments.end(), {"--record-trials", "--experiment-time=0", "--fail-fast", "--level",
                                       earlier_.info.level});
    if (died) arguments.emplace_back("--record-last-trials");
    const Run again = run(tests, std::move(arguments), cases);
    const std::string text = section_of(again, recording_section);
    if (text.empty() || (died && Tally{again}[Status::failed] == 0)) return std::nullopt;
    auto script = parse_json(text).get<CallScript>();
    if (!script.obstacle.empty())
      throw UsageError(fmt::format(
          "the first wrong result needs {}, for which dtest writes no program; its rerun line shows it",
          script.obstacle));
    return script;
  };
  const auto with = [&](const Arguments& more) {
    Arguments arguments = arguments_in(earlier_.info.rerun);
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
  };
  Arguments as_rerun = arguments_in(failure.rerun);
  as_rerun.erase(std::ranges::find(as_rerun, "--case"), as_rerun.end());
  std::optional<CallScript> script = attempt(as_rerun, 0);
  if (!script && index > 0) script = attempt(with({}), 32);
  if (died) return script;
  if (!script) script = attempt(with({"--repeat=2000", "--duration=10"}), 0);
  if (!script && index > 32) script = attempt(with({}), index);
  return script;
}

Showing Jobs::replay(const CallScript& script) {
  Arguments arguments = arguments_in(earlier_.info.rerun);
  for (const auto& [option, value] :
       {std::pair{"--mode", script.mode}, {"--algo", script.algorithm}, {"--proto", script.protocol}}) {
    if (!value.empty()) arguments.insert(arguments.end(), {option, value});
  }
  const Run replayed = run(replay_command(), std::move(arguments), to_line(script));
  const std::string text = section_of(replayed, showing_section);
  Showing showing = text.empty() ? Showing{} : parse_json(text).get<Showing>();
  if (!seeks_death_) return showing;
  if (const auto death = death_in(replayed))
    showing = {1, script.rounds - 1, script.steps.size() - 1, 0, *death, showing.variables};
  // A crash may show as a stray write in other memory. But shrinking must not slip from one fault to another.
  if (showing.wrong_rounds > 0 && !sought_) sought_ = showing.symptom;
  return showing.symptom == sought_ ? showing : Showing{};
}

}  // namespace reproduce
}  // namespace dtest
