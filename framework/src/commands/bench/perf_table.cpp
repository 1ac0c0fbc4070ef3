// docs/guide/benchmarks.md says what parsers rely on. No line before the footers may hold the word
// "bandwidth", and none after the header "out-of-place".
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "commands/bench/tables.hpp"
#include "core/calls.hpp"
#include "core/case_key.hpp"
#include "report/figures.hpp"
#include "util/text.hpp"

namespace dtest::bench {
namespace {

constexpr const char* start_columns = "{:>{}}  {:>12}  {:>8}  {:>6}  {:>6}";
constexpr const char* half_columns = "  {:>7}  {:>6}  {:>6}  {:>6}";

constexpr std::array sync_lines{"a wait and a barrier after each call", "a wait after each call, no barrier",
                                "a wait and an untimed barrier after each outer iteration"};

/// It gives up decimals for width, but never takes an exponent.
std::string fitted(double value, std::size_t width) {
  int decimals = 2;
  while (decimals > 1 && fmt::formatted_size("{:.{}f}", value, decimals) > width) --decimals;
  return fmt::format("{:.{}f}", value, decimals);
}

std::string six_digits(double value) {
  const int whole_digits = value > 0 ? static_cast<int>(std::floor(std::log10(value))) + 1 : 1;
  return fmt::format("{:.{}f}", value, std::max(6 - whole_digits, 1));
}

std::string half_of(const Outcome* outcome, bool with_check) {
  const auto figures = outcome != nullptr ? figures_of(*outcome) : std::nullopt;
  const Timing* timing = outcome != nullptr ? outcome->timing.get() : nullptr;
  const bool counted = with_check && timing != nullptr && timing->checked && (figures || timing->wrong > 0);
  const std::string wrong = counted ? std::to_string(timing->wrong) : "N/A";
  if (!figures) return fmt::format(half_columns, "N/A", "N/A", "N/A", wrong);
  return fmt::format(half_columns, fitted(figures->median_us, 7), fitted(figures->algbw, 6),
                     fitted(figures->busbw, 6), wrong);
}

bool is_in_place(const CaseRecord& record) { return CaseKey{record.id}.layout().in_place; }

bool share_a_row(const CaseRecord& first, const CaseRecord& second) {
  return !is_in_place(first) && is_in_place(second) &&
         CaseKey{first.id}.without({"layout"}) == CaseKey{second.id}.without({"layout"});
}

class PerfTable final : public Presenter {
 public:
  PerfTable(const Settings& settings, const std::string& remarks)
      : program_(*settings.perf),
        method_(settings.method),
        has_floor_(settings.least_busbw.has_value()),
        remarks_(remarks) {}

  void opening(const Run& run) override {
    const RunInfo& info = run.info;
    const CaseKey key{run.cases.at(0).id};
    std::string text = fmt::format(
        "# dtest {} in place of nccl-tests, backend {} ({})\n# Collective test starting: {}\n"
        "# nThread 1 nGpus 1 warmup iters: {} iters: {} agg iters: {} validation: {} graph: {} unalign: {}\n",
        info.dtest_version, info.backend, info.backend_version, program_.name, method_.warm_up, method_.calls,
        std::max<std::uint64_t>(key.number("grouped"), 1), method_.checks, key.number("graph"),
        key.layout().send_offset);
    if (const std::uint64_t sync = key.number("sync"); sync > 0)
      text += fmt::format("# Blocking Enabled: {}\n", sync_lines.at(sync - 1));
    if (!info.notices.all.empty()) text += fmt::format("# {}\n", info.notices.text());
    if (!has_in_place_form(program_.collective))
      text += "# This call has no form with one buffer, so both halves show the same times.\n";
    text += "#\n# Using devices\n";
    for (const RankInfo& rank : info.ranks) {
      if (rank.idle) continue;
      text += fmt::format("#  Rank {:2} Group  0 Pid {:6} on {:>10} device {:2} [{}] {}\n", rank.rank,
                          rank.pid, rank.host, std::max(rank.ordinal, 0),
                          rank.bus_id.empty() ? "0000:00:00" : rank.bus_id.substr(0, rank.bus_id.find('.')),
                          rank.device);
    }
    const std::string names = fmt::format(half_columns, "time", "algbw", "busbw", "#wrong");
    const std::string units = fmt::format(half_columns, "(us)", "(GB/s)", "(GB/s)", "");
    print_lines(fmt::format("{}#\n#{:>74}{:>31}\n#{}{}{}\n#{}{}{}", text, "out-of-place", "in-place",
                            fmt::format(start_columns, "size", 11, "count", "type", "redop", "root"), names,
                            names, fmt::format(start_columns, "(B)", 11, "(elements)", "", "", ""), units,
                            units));
  }

  void finished(const Run& run, std::size_t index) override {
    const CaseRecord& record = run.cases[index];
    console_.result(record.id, run.tests[record.test], record.outcome);
    held_.reset();
    if (index + 1 < run.cases.size() && share_a_row(record, run.cases[index + 1])) held_ = index;
    if (!held_) print_row(run, index);
  }

  void incident(const Incident& incident) override { incidents_.push_back(incident); }

  void closing(const Run& run, const std::string& folder) override {
    if (held_) print_row(run, *held_);
    print_footers(run);
    if (!remarks_.empty()) print_lines("# " + indented(remarks_, "# "));
    for (const Incident& incident : incidents_) console_.incident(incident);
    console_.closing(run, folder);
    // Several parsers never read #wrong, or the exit code.
    print_lines(fmt::format(
        "# {}: {}", exit_code_of(run) == exit_code::passed ? "Collective test concluded" : "Test failure",
        program_.name));
  }

 private:
  /// `index` is the row's last case.
  void print_row(const Run& run, std::size_t index) const {
    const CaseRecord& record = run.cases.at(index);
    if (record.outcome.status == Status::skipped) return;
    const bool paired = index > 0 && share_a_row(run.cases[index - 1], record);
    const Outcome* apart = paired                ? &run.cases[index - 1].outcome
                           : is_in_place(record) ? nullptr
                                                 : &record.outcome;
    const bool has_form = has_in_place_form(program_.collective);
    print_lines(start_of(CaseKey{record.id}) + half_of(apart, true) +
                half_of(is_in_place(record) || !has_form ? &record.outcome : nullptr, has_form));
  }

  [[nodiscard]] std::string start_of(const CaseKey& key) const {
    const Collective collective = program_.collective;
    const Call call{collective, key.dtype(), Op::sum, key.count()};
    const std::string_view op = reduces(collective)                   ? perf_name(key.op())
                                : collective == Collective::send_recv ? "sum"
                                                                      : "none";
    // A row has to start with a space.
    return " " + fmt::format(start_columns, size_of_call(call, static_cast<int>(key.ranks())), 11, call.count,
                             perf_name(call.dtype), op, has_root(collective) ? key.text("root") : "-1");
  }

  /// As in nccl-tests there are none after an error, as "0 OK" would pass for a verdict.
  void print_footers(const Run& run) const {
    std::uint64_t wrong = 0;
    bool failed = false;
    for (const CaseRecord& record : run.cases) {
      wrong += record.outcome.timing ? record.outcome.timing->wrong : 0;
      failed = failed || record.outcome.status == Status::failed;
    }
    const std::optional<double> average = average_busbw(run);
    if (run.state != Run::State::complete || (wrong == 0 && (failed || !average))) return;
    const bool is_slow = std::ranges::count(run.incidents, floor_stage, &Incident::stage) > 0;
    const std::string bounds =
        method_.checks == 0 ? "N/A (not checked)" : fmt::format("{} {}", wrong, wrong > 0 ? "FAILED" : "OK");
    print_lines(fmt::format("# Out of bounds values : {}\n# Avg bus bandwidth    : {}{}\n#", bounds,
                            wrong > 0 ? "0" : six_digits(*average),
                            !has_floor_            ? ""
                            : is_slow || wrong > 0 ? " FAILED"
                                                   : " OK"));
  }

  const PerfProgram& program_;
  Method method_;
  bool has_floor_;
  std::optional<std::size_t> held_;  ///< A case whose row waits for its other half.
  const std::string& remarks_;
  Console console_{false, "# "};
  std::vector<Incident> incidents_;  ///< Held back until after the footers.
};

}  // namespace

std::shared_ptr<Presenter> make_perf_table(const Settings& settings, const std::string& remarks) {
  return std::make_shared<PerfTable>(settings, remarks);
}

}  // namespace dtest::bench
