#include "report/console.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/conformances.hpp"
#include "report/culprits.hpp"
#include "report/overview.hpp"
#include "report/paths.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr int red = 31;
constexpr int green = 32;
constexpr int yellow = 33;

constexpr std::size_t most_rows = 16;
// With these, a run in which everything fails fits two screens.
constexpr std::size_t most_detail_lines = 60;
constexpr std::size_t most_listed = 12;
constexpr std::size_t most_notes = 100;
constexpr std::chrono::seconds progress_interval{10};

std::string setting(const RunInfo& info) {
  if (info.ranks.empty()) return "before the ranks had met";
  return fmt::format("{}, backend {} ({})", describe_job(info.ranks), info.backend, info.backend_version);
}

std::string with_notice(const std::string& line, const Run& run) {
  const std::string notice = notice_of(run);
  return notice.empty() ? line : line + ". " + notice;
}

struct Row {
  std::vector<int> ranks;
  std::vector<std::string> hosts;
  std::set<int> ordinals;
  const RankInfo* first = nullptr;
};

/// `detail` 2 gives a row for each GPU, 1 for each host and model, and 0 for each model.
std::vector<Row> group_rows(const std::vector<RankInfo>& ranks, int detail) {
  std::vector<Row> rows;
  std::map<std::string, std::size_t> places;
  std::set<std::pair<std::size_t, std::string_view>> listed;
  for (const RankInfo& rank : ranks) {
    const std::string key =
        fmt::format("{}\n{}\n{}", rank.device, detail > 0 ? rank.host : "", detail > 1 ? rank.uuid : "");
    const auto [place, is_new] = places.try_emplace(key, rows.size());
    if (is_new) rows.push_back({.first = &rank});
    Row& row = rows[place->second];
    row.ranks.push_back(rank.rank);
    if (listed.emplace(place->second, rank.host).second) row.hosts.push_back(rank.host);
    if (rank.ordinal >= 0) row.ordinals.insert(rank.ordinal);
  }
  return rows;
}

}  // namespace

std::string rank_table(const std::vector<RankInfo>& ranks) {
  int detail = 2;
  std::vector<Row> rows = group_rows(ranks, detail);
  while (rows.size() > most_rows && detail > 0) rows = group_rows(ranks, --detail);

  std::vector<std::array<std::string, 3>> cells{{"ranks", "host", "device"}};
  for (const Row& row : rows) {
    std::string device = row.first->device;
    if (!row.ordinals.empty())
      device = fmt::format("GPU {}: {}", fold({row.ordinals.begin(), row.ordinals.end()}), device);
    if (detail == 2 && !row.first->bus_id.empty()) device += ", " + row.first->bus_id;
    const std::string hosts = row.hosts.size() == 1 ? row.hosts.front()
                                                    : fmt::format("{} .. {} ({} hosts)", row.hosts.front(),
                                                                  row.hosts.back(), row.hosts.size());
    const std::string numbers = fold(row.ranks);
    cells.push_back({numbers.size() <= 24 ? numbers : counted(row.ranks.size(), "rank"), hosts, device});
  }
  std::array<std::size_t, 2> widths{};
  for (const auto& row : cells)
    widths = {std::max(widths[0], row[0].size()), std::max(widths[1], row[1].size())};
  std::vector<std::string> lines;
  lines.reserve(cells.size());
  for (const auto& row : cells)
    lines.push_back(fmt::format("  {:{}}  {:{}}  {}", row[0], widths[0], row[1], widths[1], row[2]));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string progress_line(const Run& run, std::size_t done) {
  return fmt::format("  ... {} of {} done, {} failed", done, counted(run.cases.size(), "case"),
                     Tally{run}[Status::failed]);
}

void Console::print(const std::string& text) const { sink_(margin_ + indented(text, margin_)); }

std::string Console::label(std::string_view word, int color) const { return painted(word, color, color_); }

void Console::opening(const Run& run) {
  const RunInfo& info = run.info;
  if (run.attempts > 1) {
    print(with_notice(fmt::format("dtest: resuming with {} of {} left", run.cases.size() - run.next_case(),
                                  counted(run.cases.size(), "case")),
                      run));
    return;
  }
  print(with_notice(
            fmt::format("dtest {}: {} {}, seed {}, {}", info.dtest_version, counted(run.cases.size(), "case"),
                        info.command == "run" ? "at level " + info.level : "of " + info.command, info.seed,
                        setting(info)),
            run) +
        "\n" + rank_table(info.ranks));
}

void Console::finished(const Run& run, std::size_t index) {
  const CaseRecord& record = run.cases[index];
  result(record.id, run.tests[record.test], record.outcome);
  if (run.state != Run::State::open) return;
  const bool test_goes_on = index + 1 < run.cases.size() && run.cases[index + 1].test == record.test;
  if (!test_goes_on) {
    end_test();
  } else if (record.outcome.status == Status::failed && !std::exchange(warned_, true)) {
    print(fmt::format("{} {}", label("failing", red), record.id));  // The run's first failure does not wait.
  }
  if (const auto now = std::chrono::steady_clock::now(); now - last_progress_ >= progress_interval) {
    last_progress_ = now;
    print(progress_line(run, index + 1));
  }
}

void Console::incident(const Incident& incident) {
  result("dtest/" + incident.stage, {"dtest", incident.stage}, incident.outcome);
}

void Console::result(const std::string& id, const TestRecord& test, const Outcome& outcome) {
  for (const std::string& note : outcome.notes) {
    if (outcome.status == Status::failed) {
      if (lines_shown_ >= most_detail_lines) break;
      lines_shown_ += 2;
    }
    if (notes_shown_++ < most_notes) print(fmt::format("NOTE    {}\n  {}", id, indented(note, "  ")));
  }
  if (test_.test != test) end_test();
  test_.test = test;
  test_.add(id, outcome);
}

void Console::end_test() {
  TestDigest digest = std::exchange(test_, {});
  digest.fold();
  std::ranges::stable_sort(digest.failures, std::greater{},
                           [](const DistinctFailure& each) { return each.ids.size(); });
  std::vector<std::string> lines;
  const DistinctFailure* previous = nullptr;
  for (const DistinctFailure& distinct : digest.failures) {
    const Failure& failure = distinct.smallest;
    if (distinct.status != Status::failed) continue;
    // Wrong data is shown once for a suite. What ends a run is always shown.
    const std::string key =
        fmt::format("{}\n{}\n{}\n{}\n{}", digest.test.suite,
                    failure.kind == Kind::wrong_data ? "" : digest.test.name, failure.site, failure.known,
                    fmt::join(failure.culprits.empty() ? failure.suspects : failure.culprits, ","));
    if (!ends_run(failure.kind) && (lines_shown_ >= most_detail_lines || !shown_.insert(key).second))
      continue;
    Failure shown = failure;
    shown.rerun.clear();
    const std::string text = "  " + indented(explain(shown, digest.describe_others(distinct)), "  ");
    // Failures of one case share its heading and its rerun line.
    if (previous == nullptr || previous->smallest_id != distinct.smallest_id) {
      lines.push_back(fmt::format("{}  {}", label("FAILED", red), distinct.smallest_id));
      lines_shown_ += 2;
    } else if (!previous->smallest.rerun.empty()) {
      lines.pop_back();
    }
    lines.push_back(text);
    if (!failure.rerun.empty()) lines.push_back("  rerun: " + failure.rerun);
    lines_shown_ += 1 + static_cast<std::size_t>(std::ranges::count(text, '\n'));
    previous = &distinct;
    warned_ = true;
  }
  if (!lines.empty()) print(fmt::format("{}", fmt::join(lines, "\n")));
}

void Console::closing(const Run& run, const std::string& folder) {
  end_test();
  std::vector<std::string> lines;
  const std::vector<TestDigest> digests = digest_tests(run);
  std::vector<std::pair<std::size_t, std::string>> failures;
  for (const TestDigest& digest : digests) {
    for (const DistinctFailure& distinct : digest.failures) {
      if (distinct.status == Status::known) continue;
      failures.emplace_back(
          distinct.ids.size(),
          fmt::format("{}  {} in {}/{}: {} ({})", label("failed", red), counted(distinct.ids.size(), "case"),
                      digest.test.suite, digest.test.name, name(distinct.smallest.kind),
                      distinct.smallest.site));
    }
  }
  if (failures.size() > most_listed)
    std::ranges::stable_sort(failures, std::greater{}, [](const auto& each) { return each.first; });
  for (std::size_t i = 0; i < std::min(failures.size(), most_listed); ++i)
    lines.push_back(failures[i].second);
  if (failures.size() > most_listed) {
    lines.push_back(fmt::format("  and {}{}", counted(failures.size() - most_listed, "other failure"),
                                folder.empty() ? "; --results DIR keeps them all" : ""));
  }
  std::ranges::move(Culprits{run}.lines(), std::back_inserter(lines));
  const Excuses excuses{digests};
  for (const auto& [defect, cases] : excuses.known) {
    lines.push_back(fmt::format("{}   {}: {}\n        such as {}", label("known", yellow),
                                counted(cases, "case"), defect, excuses.examples.at(defect)));
  }
  std::size_t reasons = 0;
  for (const auto& [reason, cases] : excuses.skips) {
    if (++reasons <= most_listed)
      lines.push_back(fmt::format("skipped {}: {}", counted(cases, "case"), indented(reason, "  ")));
  }
  if (reasons > most_listed)
    lines.push_back(fmt::format("  and skips for {}", counted(reasons - most_listed, "other reason")));
  std::ranges::move(conformance_lines(run), std::back_inserter(lines));
  std::ranges::move(coverage_lines(run), std::back_inserter(lines));
  if (!folder.empty()) lines.push_back("reports in " + printable_line(folder));

  const int code = exit_code_of(run);
  lines.push_back(
      with_notice(fmt::format("{}: {} in {:.1f} s, {}",
                              label(verdict_word(run, code), code == exit_code::passed ? green : red),
                              Tally{run}.describe(), run.seconds, setting(run.info)),
                  run));
  print(fmt::format("{}", fmt::join(lines, "\n")));
}

void Console::replay(const Run& run, const std::string& folder, std::size_t first,
                     std::size_t first_incident) {
  std::size_t index = 0;
  run.each([&](const std::string& id, const TestRecord& test, const Outcome& outcome) {
    const std::size_t at = index++;
    if (at >= (at < run.cases.size() ? first : run.cases.size() + first_incident)) result(id, test, outcome);
  });
  closing(run, folder);
}

}  // namespace dtest
