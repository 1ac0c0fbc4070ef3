// Each case is one attempt at the whole search, and takes it up where the one before it hung or crashed.
#include "locate/programme.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/poll.hpp"
#include "core/text.hpp"
#include "locate/casebook.hpp"
#include "locate/exchange.hpp"
#include "locate/formats.hpp"
#include "runner/team.hpp"

namespace dtest::locate {
namespace {

using detail::Team;
using Clock = std::chrono::steady_clock;

// Large enough for bandwidth to outweigh latency.
constexpr std::size_t timed_on_host = std::size_t{1} << 20;
constexpr std::size_t timed_on_device = std::size_t{16} << 20;
/// A step with more partners than one gets longer, as NCCL connects them only now.
constexpr double patience_with_many = 3;
constexpr std::chrono::seconds progress_interval{10};

std::string own_processors() {
  cpu_set_t set;
  const bool known = sched_getaffinity(0, sizeof set, &set) == 0;
  std::string flags(CPU_SETSIZE, '0');
  for (std::size_t cpu = 0; cpu < flags.size(); ++cpu)
    flags[cpu] = !known || CPU_ISSET(cpu, &set) ? '1' : '0';
  return flags;
}

std::vector<int> processors_in(const std::string& flags) {
  std::vector<int> processors;
  for (std::size_t cpu = 0; cpu < flags.size(); ++cpu) {
    if (flags[cpu] == '1') processors.push_back(static_cast<int>(cpu));
  }
  return processors;
}

/// One rank's way through the rounds of one case.
class Attempt {
 public:
  /// `casebook` is set on rank 0 only.
  Attempt(World& world, const Settings& settings, Casebook* casebook)
      : world_(world),
        context_(Team::of(world).context),
        peers_(context_.services.peers),
        recorder_(context_.services.recorder),
        settings_(settings),
        casebook_(casebook),
        stage_{context_.serial, settings.timeout, world.size()} {}

  void run() {
    begin_stage(settings_.timeout);
    std::vector<std::vector<int>> processors;
    for (const std::string& flags : peers_.collect(context_.group, own_processors()))
      processors.push_back(processors_in(flags));
    if (casebook_ != nullptr) casebook_->set_processors(processors);

    auto last_word = Clock::now();
    for (Round round = share_round(); !round.empty(); round = share_round()) {
      play(round);
      const auto reports = peers_.collect(context_.group, encode_reports(number_, reports_));
      if (casebook_ == nullptr) continue;
      casebook_->end_round(reports);
      if (Clock::now() - last_word < progress_interval) continue;
      last_word = Clock::now();
      print_lines(fmt::format("  ... {} done", counted(number_ + 1, "round")));
    }
    if (casebook_ != nullptr) casebook_->conclude();
    recorder_.begin(stage_, Activity::test);
  }

 private:
  Round share_round() {
    const auto [number, round] =
        casebook_ != nullptr ? casebook_->begin_round() : std::pair<std::size_t, Round>{};
    number_ = std::stoull(peers_.broadcast(std::to_string(number)));
    reports_.clear();
    return decode_round(peers_.broadcast(encode_round(round)));
  }

  void begin_stage(double limit) {
    ++stage_.serial;
    stage_.limit = limit;
    post();
  }

  /// The watchdog hands this rank's note to rank 0 if the round never ends, even if rank 0 is the one stuck.
  void post() const {
    std::string note = encode_reports(number_, reports_);
    recorder_.begin(stage_, Activity::gate);
    recorder_.add_note(std::move(note));
  }

  [[nodiscard]] bool is_in(const Probe& probe) const {
    return std::ranges::binary_search(probe.ranks, world_.rank());
  }

  /// A round has one group at most. Splitting the job's communicator would involve the ranks left out.
  std::unique_ptr<World> make_group(const Probe& probe) {
    if (probe.type != Probe::Type::group || std::ssize(probe.ranks) == world_.size()) return nullptr;
    if (is_in(probe)) reports_.push_back({.probe = 0});
    post();
    auto group = world_.subgroup(probe.ranks);
    reports_.clear();
    return group;
  }

  void play(const Round& round) {
    std::unique_ptr<World> group = make_group(round.front());
    const Probe::Type type = round.front().type;
    const bool with_many = type == Probe::Type::group || type == Probe::Type::glance;
    const double limit = settings_.step_timeout * (with_many ? patience_with_many : 1);
    const Workload workload{settings_.timed_bytes, limit / 8};
    for (std::size_t index = 0; index < round.size();) {
      begin_stage(limit);
      for (const int step = round[index].step; index < round.size() && round[index].step == step; ++index) {
        if (!is_in(round[index])) continue;
        reports_.push_back({.probe = index});
        post();
        const u64 key = combine(combine(context_.key, number_), index);
        Report report = take_part(group ? *group : world_, round[index], key, workload);
        report.probe = index;
        report.finished = true;
        reports_.back() = report;
        post();
      }
      world_.barrier();
    }
    begin_stage(settings_.timeout);
    group.reset();
    static_cast<void>(context_.proceed());
  }

  World& world_;
  detail::CaseContext& context_;
  const Peers& peers_;
  Recorder& recorder_;
  const Settings& settings_;
  Casebook* casebook_;
  Stage stage_;  ///< Each step has its own, for a deadline of its own.
  std::size_t number_ = 0;
  std::vector<Report> reports_;
};

/// An error ends the job like a crash, so that the search goes on in new processes, and the failure convicts
/// nobody that the search has not.
void attempt(World& world, const Settings& settings, Casebook* casebook) {
  using Cause = dtest::Fault::Cause;
  Services& services = Team::of(world).context.services;
  try {
    Attempt{world, settings, casebook}.run();
  } catch (const Cancelled&) {
    const RankState state = services.recorder.state();
    if (state.ending == Ending::released) sleep_forever();
    services.watchdog.fail(Cause::error, state.findings.empty() ? state.reason : state.findings.back().text);
  } catch (const DeviceLost& error) {
    services.watchdog.fail(Cause::crash, error.what());
  } catch (const Error& error) {
    services.watchdog.fail(Cause::error, error.what());
  }
}

class Announcer final : public Presenter {
 public:
  /// `casebook` is empty until the run has opened.
  Announcer(bool color, bool is_launched, const std::optional<Casebook>& casebook)
      : color_(color), is_launched_(is_launched), casebook_(casebook), console_(color) {}

  void opening(const Run& run) override {
    const RunInfo& info = run.info;
    print_lines(run.attempts > 1
                    ? fmt::format("dtest locate: going on, in attempt {}", run.attempts)
                    : fmt::format("dtest {} locate: {}, backend {} ({}){}{}\n{}", info.dtest_version,
                                  counted(info.ranks.size(), "rank"), info.backend, info.backend_version,
                                  info.notice.empty() ? "" : ". ", info.notice, rank_table(info.ranks)));
  }

  void finished(const Run& run, std::size_t index) override {
    const Outcome& outcome = run.cases[index].outcome;
    if (outcome.failures.empty()) return;
    // Where each rank stood in a hang is in the reports, and the search is about to say more.
    const Failure& failure = outcome.failures.front();
    const bool brief = failure.site == stopped_round_site && failure.kind == Kind::hang;
    print_lines("  " + indented(brief ? split(failure.message, '\n').front() : failure.message, "  "));
    restarts_ = is_launched_ && !outcome.interrupted && index + 1 < run.cases.size();
  }

  void incident(const Incident& incident) override {
    if (incident.stage == findings_stage) return;
    console_.incident(incident);
    console_.end_test();
  }

  void closing(const Run& run, const std::string& folder) override {
    if (!casebook_) return console_.closing(run, folder);
    if (restarts_ && run.state == Run::State::cut_short) return;
    const Verdict& verdict = casebook_->verdict();
    std::vector<std::string> lines;
    lines.reserve(verdict.findings.size() + verdict.evidence.size());
    for (const Verdict::Finding& finding : verdict.findings) lines.push_back(finding.text);
    for (const std::string& line : verdict.evidence) lines.push_back("  " + line);
    if (!verdict.exclude.empty()) lines.push_back("for Slurm: " + shell_word("--exclude=" + verdict.exclude));
    if (!verdict.is_complete && run.state == Run::State::cut_short && !is_launched_)
      lines.emplace_back("`dtest launch -np N locate` goes on after a hang or crash, and finds its cause");
    if (!folder.empty()) lines.push_back("reports in " + printable_line(folder));

    const bool passed = exit_code_of(run) == exit_code::passed;
    const bool is_clean = verdict.is_complete && verdict.findings.empty();
    const std::string summary =
        is_clean && !passed ? "INCONCLUSIVE: the job failed, and no probe showed why" : verdict.summary;
    lines.push_back(fmt::format(
        "{} ({} in {:.1f} s){}{}",
        color_ ? fmt::format("\x1b[1;{}m{}\x1b[0m", passed ? 32 : 31, summary) : summary,
        counted(verdict.rounds, "round"), run.seconds, run.info.notice.empty() ? "" : ". ", run.info.notice));
    print_lines(fmt::format("{}", fmt::join(lines, "\n")));
  }

 private:
  bool color_;
  bool is_launched_;
  bool restarts_ = false;
  const std::optional<Casebook>& casebook_;
  Console console_;
};

class Locate final : public Programme {
 public:
  explicit Locate(Settings settings) : settings_(std::move(settings)) {}

  std::vector<Test> tests(const Scope& scope) override {
    if (scope.ranks < 2)
      throw UsageError("locate needs at least 2 ranks to exchange anything, and 3 to tell them apart");
    std::vector<int> attempts(static_cast<std::size_t>(settings_.attempts));
    std::iota(attempts.begin(), attempts.end(), 1);
    return {{.suite = "locate",
             .name = "search",
             .sweep = [attempts](const Scope&) { return axis("attempt", attempts).products; },
             .body = [this](World& world, const detail::Value*) { search(world); }}};
  }

  void check(const std::vector<Case>& /*plan*/, const Runtime& runtime) override {
    if (settings_.timed_bytes == 0)
      settings_.timed_bytes = runtime.has_streams() ? timed_on_device : timed_on_host;
    if (2 * settings_.timed_bytes > runtime.available_memory()) {
      throw UsageError(fmt::format("two messages of {} bytes do not fit into a rank's memory; lower --size",
                                   settings_.timed_bytes));
    }
  }

  void describe(RunInfo& info) const override {
    // Readings belong to the parts that had these ranks, so --resume must find them in the same places.
    u64 placement = 0;
    for (const RankInfo& rank : info.ranks) placement = hash_text(rank.uuid, hash_text(rank.host, placement));
    info.settings = {{"all_pairs", settings_.strategy.all_pairs ? "true" : "false"},
                     {"slow_factor", fmt::to_string(settings_.strategy.slow_factor)},
                     {"size", fmt::to_string(settings_.timed_bytes)},
                     {"placement", fmt::format("{:016x}", placement)}};
    info.rerun += settings_.rerun;
  }

  std::shared_ptr<Presenter> presenter(bool color) override {
    return std::make_shared<Announcer>(color, settings_.is_launched, casebook_);
  }

  void opened(RunLog& log) override {
    casebook_.emplace(log, settings_.strategy, settings_.timed_bytes);
    is_open_ = true;
  }
  void conclude(RunLog& /*log*/) override { casebook_->conclude(); }
  void cut_short(RunLog& /*log*/, Conclusion& conclusion) override {
    if (is_open_) casebook_->cut_short(conclusion);
  }

 private:
  void search(World& world) {
    if (is_over_) world.skip("the search needed no further attempt");
    const Team& team = Team::of(world);
    team.skip_if_unsupported(SendRecv{Dtype::float32, settings_.timed_bytes / sizeof(float), 1}, true);
    team.skip_if_unsupported(AllReduce{Dtype::float32, Op::sum, 1}, true);
    attempt(world, settings_, casebook_ ? &*casebook_ : nullptr);
    is_over_ = true;
  }

  Settings settings_;
  std::optional<Casebook> casebook_;
  std::atomic<bool> is_open_ = false;
  bool is_over_ = false;
};

}  // namespace

std::shared_ptr<Programme> make_programme(Settings settings) {
  return std::make_shared<Locate>(std::move(settings));
}

}  // namespace dtest::locate
