#include "commands/bench/launch_rounds.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "commands/bench/baseline.hpp"
#include "commands/bench/rounds.hpp"
#include "commands/bench/tables.hpp"
#include "launcher/series.hpp"
#include "os/scratch_folder.hpp"
#include "report/github.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t usual_rounds = 10;

/// Later launches leave out a case with such a failure.
bool ends_launch(const Failure& failure) {
  return failure.kind == Kind::hang || failure.kind == Kind::crash || failure.kind == Kind::lost;
}

/// The launches of one library.
class Launches {
 public:
  Launches(JobSpec request, const Options& options, fs::path folder, std::size_t count)
      : request_(std::move(request)),
        options_(options),
        environment_(library_environment(request_)),
        path_(std::move(folder)),
        series_(path_, "rounds", "bench", count) {}

  /// Runs one more launch. False if a further one would be of no use.
  bool add(Supervisor& supervisor) {
    const ScopedEnvironment environment{environment_};
    const auto [code, said] = series_.run(rounds_.size(), request_, {}, options_, supervisor);
    series_.show_errors(said);
    Run& run = rounds_.emplace_back(series_.collect(rounds_.size()));
    if (run.state == Run::State::open || (code == exit_code::usage && exit_code_of(run) != code))
      run.state = code == exit_code::usage ? Run::State::setup_failed : Run::State::cut_short;
    for (const CaseRecord& record : run.cases) {
      if (std::ranges::any_of(record.outcome.failures, ends_launch))
        request_.arguments.insert(request_.arguments.end(), {"--exclude", record.id});
    }
    Run so_far = merged();
    so_far.state = Run::State::cut_short;
    publish(so_far);
    const bool goes_on = code == exit_code::passed || (code == exit_code::failed && !options_.fail_fast);
    return goes_on && Tally{run}[Status::passed] > 0;
  }

  [[nodiscard]] Run merged() const { return bench::merge_rounds(rounds_); }
  [[nodiscard]] bool has_begun() const { return !rounds_.empty() && !rounds_.front().info.ranks.empty(); }
  [[nodiscard]] std::string label() const {
    return request_.nccl_libs.empty() ? "" : printable_line(request_.nccl_libs.front());
  }
  [[nodiscard]] const fs::path& path() const { return path_; }
  void publish(Run& whole) { series_.publish(whole); }

  [[nodiscard]] const JobSeries& series() const { return series_; }

  [[nodiscard]] std::optional<int> find_slip(Supervisor& supervisor) const {
    if (!ResultsFolder::has_journal(path_)) return std::nullopt;
    const ScopedEnvironment environment{environment_};
    return rehearse(request_, {}, options_, "--rehearse", supervisor);
  }

  /// Sets the earlier run aside, or under --resume gives the number of its rounds.
  std::uint64_t open() {
    series_.open(plan_of("rounds", request_, options_), options_.resume);
    std::uint64_t earlier = 0;
    while (ResultsFolder::has_journal(path_ / "rounds" / std::to_string(earlier + 1))) ++earlier;
    return earlier;
  }

 private:
  JobSpec request_;
  const Options& options_;
  Combination environment_;
  fs::path path_;
  JobSeries series_;
  std::vector<Run> rounds_;
};

class Rounds {
 public:
  Rounds(const JobSpec& request, const Options& options, Supervisor& supervisor)
      : options_(options),
        supervisor_(supervisor),
        count_(request.rounds.value_or(usual_rounds)),
        baseline_(options, request.nccl_libs.size() > 1),
        scratch_(options.results.empty() ? std::make_unique<ScratchFolder>() : nullptr) {
    baseline_.read();
    const fs::path top = scratch_ ? scratch_->path() : options.results;
    if (request.nccl_libs.size() < 2) sides_.emplace_back(request, options, top, count_);
    for (std::size_t side = 0; request.nccl_libs.size() == 2 && side < 2; ++side) {
      JobSpec own = request;
      own.nccl_libs = {request.nccl_libs[side]};
      // Without GPUs, both would be MPI.
      if (!options.given.contains("backend")) own.arguments.emplace_back("--backend=nccl");
      const fs::path folder = top / (side == 0 ? "old" : "new");
      static_cast<void>(ResultsFolder{top, "compare"});
      require_plain_folder(folder);
      sides_.emplace_back(own, options, folder, count_);
    }
  }

  int run() {
    for (const Launches& side : sides_) {
      if (const auto slip = side.find_slip(supervisor_)) return *slip;
    }
    bool has_nothing_left = true;
    for (Launches& side : sides_) {
      const std::uint64_t earlier = side.open();
      has_nothing_left &= side.series().is_finished() && earlier >= count_;
      count_ = std::max(count_, earlier);
    }
    if (has_nothing_left) sides_.front().series().refuse_finished();
    leave_at_top({.state = Run::State::cut_short});
    const bool finished = launch_all();
    std::vector<Run> runs;
    for (Launches& side : sides_) {
      Run& run = runs.emplace_back(side.merged());
      if (!finished && exit_code_of(run) == exit_code::passed) run.state = Run::State::cut_short;
      const auto comparison = run.state == Run::State::complete ? baseline_.compare_with(run) : std::nullopt;
      if (comparison) {
        run.sections[comparison_section] = comparison_json(*comparison);
        std::ranges::move(regressions(*comparison), std::back_inserter(run.incidents));
      }
      side.publish(run);
      if (side.has_begun())
        bench::print_table(run, scratch_ ? "" : side.path().string(), color_,
                           comparison ? describe(*comparison, color_) : "");
    }
    for (const int code : {exit_code::usage, exit_code::cut_short}) {
      for (const Run& run : runs) {
        if (exit_code_of(run) != code) continue;
        leave_at_top(run);
        return conclude(run);
      }
    }
    if (runs.size() == 1) return conclude(runs.front());
    const Comparison comparison = compare(side_of(runs[0], sides_[0].label()),
                                          side_of(runs[1], sides_[1].label()), baseline_.options());
    conclude_comparison(comparison, options_.results, color_);
    const int code = conclude(as_run(comparison));
    return code == exit_code::passed ? exit_code_of(runs[0]) : code;
  }

 private:
  /// Two libraries go first in turn, so that neither drift nor order favours one. False if it stopped early.
  bool launch_all() {
    for (std::uint64_t round = 0; round < count_; ++round) {
      for (std::size_t turn = 0; turn < sides_.size(); ++turn) {
        Launches& side = sides_[(round + turn) % sides_.size()];
        if (supervisor_.was_interrupted()) return false;
        print_lines(fmt::format("dtest: round {} of {}{}", round + 1, count_,
                                sides_.size() > 1 ? ": " + side.label() : ""));
        if (!side.add(supervisor_)) return false;
      }
    }
    return true;
  }

  /// With two libraries: what stands in the place of their comparison until there is one.
  void leave_at_top(Run run) const {
    if (sides_.size() < 2 || scratch_) return;
    JobSeries top{options_.results, "rounds", "compare", 0};
    top.open("", false);
    top.publish(run);
  }

  [[nodiscard]] int conclude(const Run& run) const {
    if (reports_to_github(options_.github)) report_to_github(run, exit_code_of(run));
    return exit_code_of(run);
  }

  const Options& options_;
  Supervisor& supervisor_;
  std::uint64_t count_;
  bench::Baseline baseline_;
  std::unique_ptr<ScratchFolder> scratch_;
  bool color_ = use_color(options_.color, true);
  std::vector<Launches> sides_;
};

}  // namespace

int launch_rounds(const JobSpec& request, const Options& options) {
  if (request.nccl_libs.size() > 2)
    throw UsageError("--nccl-lib: a benchmark compares two libraries, and no more");
  if (request.nccl_libs.size() == 2 && options.given.contains("backend") && options.backend != "nccl")
    throw UsageError("--nccl-lib twice compares two NCCLs; leave out --backend " + options.backend);
  if (std::error_code ignored; request.nccl_libs.size() == 2 &&
                               fs::equivalent(fs::path{request.nccl_libs[0]} / "libnccl.so.2",
                                              fs::path{request.nccl_libs[1]} / "libnccl.so.2", ignored))
    throw UsageError("--nccl-lib: both folders lead to one file, so there is nothing to compare");
  if (!options.trace.empty() && (request.rounds != 1 || request.nccl_libs.size() == 2))
    throw UsageError("each launch would overwrite the --trace; pass --rounds 1, and one library");
  Options checked = options;
  checked.launched_as = request.program;
  request.command->prepare(checked);
  return drive_series([&](Supervisor& supervisor) { return Rounds{request, options, supervisor}.run(); });
}

}  // namespace dtest
