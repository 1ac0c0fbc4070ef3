#include "launcher/matrix.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "core/case_key.hpp"
#include "job/run_info.hpp"
#include "launcher/series.hpp"
#include "os/redirect.hpp"
#include "os/scratch_folder.hpp"
#include "report/console.hpp"
#include "report/github.hpp"
#include "report/merge.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_quoted_bytes = 2000;

std::string title_of(const Part& part) { return part.axes.empty() ? "as is" : part.axes; }

/// Why the run's ids would name a value that it did not have; empty if they would not. Ranks record only
/// NCCL's variables.
std::string overruled(const Combination& combination, const RunInfo& info) {
  constexpr const char* unset = "(unset)";
  for (const auto& [name, value] : combination) {
    if (!name.starts_with("NCCL_")) continue;
    const std::string of_first = info.variables.contains(name) ? info.variables.at(name) : unset;
    for (const RankInfo& rank : info.ranks) {
      const std::string& seen = rank.variables.contains(name) ? rank.variables.at(name) : of_first;
      if (seen == value.value_or(unset)) continue;
      return fmt::format(
          "rank {} ran with {}={}, not {}: the launcher, the host or --surplus-ranks share overrules it",
          rank.rank, name, seen, value.value_or(unset));
    }
  }
  return "";
}

std::string describe(const Part& part) {
  if (!part.was_tried()) return "not run";
  const int code = exit_code_of(part.run);
  return Tally{part.run}.describe() + (code == exit_code::cut_short ? " (cut short)"
                                       : code == exit_code::usage   ? " (set-up failed)"
                                                                    : "");
}

class MatrixLaunch {
 public:
  MatrixLaunch(const JobSpec& request, const Options& options, Supervisor& supervisor)
      : request_(request),
        options_(options),
        supervisor_(supervisor),
        scratch_(options.results.empty() ? std::make_unique<ScratchFolder>() : nullptr),
        series_(scratch_ ? scratch_->path() : options.results, "env-matrix", request.command->name,
                request.matrix.size()) {}

  int run() {
    if (const auto slip = rehearse(request_, request_.matrix.front(), options_, "--list", supervisor_))
      return *slip;
    series_.open(plan_of("env-matrix", request_, options_), options_.resume);
    if (series_.is_finished()) series_.refuse_finished();
    for (const Combination& combination : request_.matrix)
      parts_.push_back({axes_of(combination), series_.collect(parts_.size())});
    for (std::size_t index = 0; index < parts_.size(); ++index) check(index);
    Run whole = publish();
    for (std::size_t index = 0; index < parts_.size() && !supervisor_.was_interrupted(); ++index) {
      print_lines(
          fmt::format("dtest: combination {} of {}: {}", index + 1, parts_.size(), title_of(parts_[index])));
      run_part(index);
      const bool stops = options_.fail_fast && exit_code_of(parts_[index].run) != exit_code::passed;
      whole = publish(stops ? index + 1 : 0);
      if (stops) break;
    }
    print_end(whole);
    if (reports_to_github(options_.github)) report_to_github(whole, exit_code_of(whole));
    return exit_code_of(whole);
  }

 private:
  /// When --fail-fast has stopped after so many combinations, the rest have no say in the verdict.
  Run publish(std::size_t stopped_after = 0) {
    Run whole = merge(parts_);
    if (stopped_after > 0)
      whole.state =
          merge({parts_.begin(), parts_.begin() + static_cast<std::ptrdiff_t>(stopped_after)}).state;
    if (whole.info.started.empty()) {
      whole.info.started = utc_now();
      whole.info.dtest_version = DTEST_VERSION;
      whole.info.seed = options_.seed;
    }
    series_.publish(whole);
    return whole;
  }

  void run_part(std::size_t index) {
    Run& run = parts_[index].run;
    int code = exit_code::usage;
    std::string said;
    try {
      std::tie(code, said) = series_.run(index, request_, request_.matrix[index], options_, supervisor_);
      run = series_.collect(index);
    } catch (const ResumeRefused&) {
      throw;
    } catch (const UsageError& error) {
      code = exit_code::usage;
      said += fmt::format("dtest: {}\n", printable(error.what()));
    }
    series_.show_errors(said);
    check(index);
    if (run.cases.empty() && run.state == Run::State::setup_failed) run = {};  // It has no rerun line.

    // The journal may be missing, or an earlier attempt's, and then does not tell of this one's failure.
    const bool is_told = parts_[index].was_tried() && exit_code_of(run) == code;
    if (!is_told && code != exit_code::passed && !supervisor_.was_interrupted()) {
      const std::string_view tail =
          trimmed(std::string_view{said}.substr(said.size() - std::min(said.size(), most_quoted_bytes)));
      fail(index, "job",
           fmt::format("the job ended with exit code {}{}{}", code, tail.empty() ? "" : ":\n",
                       printable(tail)),
           code == exit_code::cut_short ? Run::State::cut_short : Run::State::setup_failed);
    }
    if (exit_code_of(run) != exit_code::passed && index + 1 < parts_.size())
      print_lines("  " + describe(parts_[index]));
  }

  /// Fails a part whose journal looks better than it is, among parts that pass.
  void check(std::size_t index) {
    const Run& run = parts_[index].run;
    if (run.state != Run::State::complete) return;
    if (exit_code_of(run) == exit_code::usage) {
      fail(index, "nothing ran", "every case of this combination was skipped", Run::State::setup_failed);
    } else if (const std::string why = overruled(request_.matrix[index], run.info); !why.empty()) {
      fail(index, "variables", why, Run::State::setup_failed);
    }
  }

  void fail(std::size_t index, const std::string& site, const std::string& message, Run::State state) {
    Run& run = parts_[index].run;
    std::string rerun = launch_again(narrow_to(request_, request_.matrix[index], ""));
    if (request_.command->name != "run") rerun += " " + request_.command->name;
    for (const auto& [name, value] : options_.given) {
      if (name != "results" && name != "resume" && name != "case")
        rerun += " " + shell_word(fmt::format("--{}={}", name, value));
    }
    for (const std::string& pattern : options_.selection.cases) rerun += " --case " + shell_word(pattern);
    const Failure failure{
        .kind = Kind::exception, .site = site, .message = message, .rerun = printable_line(rerun)};
    run.incidents.push_back({"set-up", {.status = Status::failed, .failures = {failure}}});
    run.state = state;
  }

  /// The usual account of a run, with a line for each combination before its last line, the verdict.
  void print_end(const Run& whole) const {
    const bool color = use_color(options_.color, true);
    std::string text;
    const LineSink sink = [&](const std::string& lines) { text += lines + "\n"; };
    const auto show = request_.command->show;
    show != nullptr ? show(whole, options_.results, color, sink)
                    : Console{color, "", sink}.replay(whole, options_.results);
    text.pop_back();
    std::size_t width = 0;
    for (const Part& part : parts_) width = std::max(width, title_of(part).size());
    std::string table;
    for (std::size_t index = 0; index < parts_.size(); ++index)
      table += fmt::format("{:3}  {:{}}  {}\n", index + 1, title_of(parts_[index]), width,
                           describe(parts_[index]));
    print_lines(text.insert(text.rfind('\n') + 1, table));
  }

  const JobSpec& request_;
  const Options& options_;
  Supervisor& supervisor_;
  std::unique_ptr<ScratchFolder> scratch_;
  JobSeries series_;
  std::vector<Part> parts_;
};

/// Each combination is asked, as a sweep may depend on the environment.
int list_matrix(const JobSpec& request, const Options& options, Supervisor& supervisor) {
  std::string ids;
  for (const Combination& combination : request.matrix) {
    const ScopedEnvironment environment{combination};
    const Redirect out{STDOUT_FILENO};
    const int code = launch_job(narrow_to(request, combination, ""), options, supervisor);
    if (supervisor.was_interrupted()) return exit_code::cut_short;
    if (code != exit_code::passed) return code;
    const std::string text = out.text();
    for (const std::string_view id : split(text, '\n')) {
      if (!id.empty()) ids += (ids.empty() ? "" : "\n") + CaseKey{id}.with(axes_of(combination));
    }
  }
  if (!print_lines(ids)) throw UsageError("cannot write the list to standard output");
  return exit_code::passed;
}

}  // namespace

int launch_jobs(const JobSpec& request, const Options& options) {
  if (!options.list && (request.rounds || request.nccl_libs.size() > 1 || options.own.contains("baseline")))
    throw UsageError(
        "--rounds, --baseline and a second --nccl-lib are for `launch bench`, without --env-matrix");
  const ScopedEnvironment library{library_environment(request)};
  if (!request.matrix.empty() && !options.list)
    return drive_series(
        [&](Supervisor& supervisor) { return MatrixLaunch{request, options, supervisor}.run(); });
  Supervisor supervisor;
  return request.matrix.empty() ? launch_job(request, options, supervisor)
                                : list_matrix(request, options, supervisor);
}

}  // namespace dtest
