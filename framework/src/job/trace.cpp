#include "job/trace.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "monitor/clock.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t records_per_case = 65536;
constexpr int clock_questions = 8;
/// Clocks drift by some microseconds a second.
constexpr std::int64_t between_alignments = 2'000'000'000;

/// Comes before a rank's events. All ranks run one binary.
struct Heading {
  std::uint64_t records;
  std::uint64_t dropped;
  std::int64_t clock_error;
  std::uint64_t wants_time;
};

std::int64_t wall_microseconds() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace

void Trace::check(const Options& options) {
  const auto resolved = [](const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  std::vector<fs::path> taken{"/proc/self/exe", options.expected_failures};
  for (const std::string& folder : {options.results, options.rerun_failed}) {
    if (!folder.empty()) std::ranges::move(paths_of_results(folder), std::back_inserter(taken));
  }
  for (const fs::path& path : taken) {
    if (!path.empty() && resolved(path) / "" == resolved(options.trace) / "")
      throw UsageError(fmt::format("--trace: this run needs {} for something else", options.trace));
  }
  monitor::TraceFile::check(options.trace);
}

Trace::Trace(const Peers& peers, Group active, const Options& options, const std::vector<RankInfo>& ranks,
             const std::vector<Case>& plan, std::size_t first_case, bool kernels)
    : peers_(peers), plan_(plan), path_(options.trace), events_(peers.rank()) {
  if (std::ranges::binary_search(active, peers.rank())) tap_.emplace(records_per_case, kernels);
  const auto troubles = peers.collect(peers.everyone(), tap_ ? tap_->trouble() : "");
  if (peers.rank() == 0) open_file(options, ranks, first_case, troubles);
  origin_ = std::stoll(peers.broadcast(std::to_string(origin_)));
  if (peers.rank() == 0) {
    for (const int rank : active.subspan(1)) tell_time(rank);
  } else if (tap_) {
    ask_time();
  }
}

void Trace::open_file(const Options& options, const std::vector<RankInfo>& ranks, std::size_t first_case,
                      const std::vector<std::string>& troubles) {
  u64 digest = options.seed;
  for (const Case& planned : plan_) digest = hash_text(planned.id, digest);
  monitor::TraceSummary& summary =
      file_
          .emplace(path_, monitor::TraceSummary{fmt::format("{:016x}", digest), wall_microseconds()},
                   first_case > 0)
          .summary;
  origin_ = monitor::now() - 1000 * (wall_microseconds() - summary.origin);

  monitor::TraceEvents start{0};
  std::vector<std::string_view> lost;
  for (std::size_t index = summary.next_case; index < first_case; ++index) {
    if (plan_[index].skip_reason.empty()) lost.push_back(plan_[index].id);
  }
  if (!lost.empty()) {
    summary.gaps.push_back(fmt::format(
        "an earlier attempt left no records of {}{}", printable_line(lost.front()),
        lost.size() == 1 ? "" : fmt::format(" and {} after it", counted(lost.size() - 1, "case"))));
    start.add_mark(summary.gaps.back(), monitor::now() + shift());
  }
  std::map<std::string_view, std::vector<int>> troubled;
  for (const RankInfo& rank : ranks) {
    monitor::TraceEvents name{rank.rank};
    name.name_process(introduce({rank.rank}, ranks) + (rank.idle ? ", idle" : ""));
    start.text += name.text;
    if (const std::string& why = troubles.at(static_cast<std::size_t>(rank.rank)); !why.empty())
      troubled[why].push_back(rank.rank);
  }
  for (const auto& [why, some] : troubled) {
    const std::string gap = fmt::format("no kernels or copies of {}: {}", name_ranks(some), why);
    if (std::ranges::count(summary.gaps, gap) == 0) summary.gaps.push_back(gap);
  }
  summary.next_case = first_case;
  summary.unfinished = "the run has not reached its next case";
  file_->write(start.text, monitor::now() + shift());
}

// A question and its answer are the halves of a vote between two.
void Trace::ask_time() {
  const std::array pair{0, peers_.rank()};
  monitor::ClockBounds bounds;
  for (int question = 0; question < clock_questions; ++question) {
    const std::int64_t asked = monitor::now();
    const auto answer = static_cast<std::int64_t>(peers_.vote(pair, Ballot{0}).flags());
    bounds.add(asked, answer, aligned_ = monitor::now());
  }
  offset_ = bounds.offset(offset_);
  // The clocks of two hosts do not agree by chance.
  clock_error_ = offset_ == 0 ? 0 : bounds.error(offset_);
}

void Trace::tell_time(int rank) const {
  const std::array pair{0, rank};
  for (int question = 0; question < clock_questions; ++question) {
    static_cast<void>(peers_.tally(pair, Ballot{0}));
    peers_.announce(pair, Ballot{0, static_cast<u64>(monitor::now())});
  }
}

void Trace::begin_case(std::size_t index) {
  index_ = index;
  if (file_) {
    file_->summary.next_case = index;
    file_->summary.unfinished = "it ends before the records of " + printable_line(plan_[index].id);
    save("");
  }
  began_ = monitor::now();
}

void Trace::end_case() {
  const std::int64_t ended = monitor::now();
  monitor::flush();
  tap_->queue.take(batch_);
  events_.add_case(plan_[index_].id, began_ + shift(), ended + shift());
  for (const ActivityRecord& record : batch_) events_.add(record, shift());
}

void Trace::gather(Group group) {
  const std::uint64_t dropped = tap_->queue.dropped();
  const bool wants_time = !file_ && offset_ != 0 && monitor::now() - aligned_ > between_alignments;
  const Heading own{batch_.size(), dropped - std::exchange(dropped_, dropped), clock_error_,
                    wants_time ? 1U : 0U};
  events_.text.insert(0, reinterpret_cast<const char*>(&own), sizeof own);
  const std::vector<std::string> texts = peers_.collect(group, std::exchange(events_.text, {}));
  if (wants_time) ask_time();
  for (std::size_t member = 0; member < texts.size(); ++member) {
    Heading heading{};
    std::memcpy(&heading, texts[member].data(), sizeof heading);
    if (heading.wants_time != 0) tell_time(group[member]);
    gathered_.append(texts[member], sizeof heading);
    gathered_records_ += heading.records;
    file_->summary.dropped += heading.dropped;
    file_->summary.clock_error = std::max(file_->summary.clock_error, heading.clock_error);
  }
}

void Trace::write(Status status) {
  monitor::TraceSummary& summary = file_->summary;
  const bool failed = status == Status::failed;
  monitor::TraceEvents verdict{0};
  if (failed) verdict.add_mark("FAILED " + plan_[index_].id, monitor::now() + shift());
  const std::string events = std::exchange(gathered_, {}) + verdict.text;
  const bool fits = file_->has_room(events.size(), failed);
  (fits ? summary.records : summary.dropped) += std::exchange(gathered_records_, 0);
  if (!fits) ++summary.cases_left_out;
  summary.next_case = index_ + 1;
  summary.unfinished = "it ends after the records of " + printable_line(plan_[index_].id);
  save(fits ? std::string_view{events} : "");
}

/// If the file cannot be written, the tests go on without the trace.
void Trace::save(std::string_view events) {
  try {
    if (error_.empty()) file_->write(events, monitor::now() + shift());
  } catch (const UsageError& error) {
    error_ = error.what();
  }
}

void Trace::stop() {
  tap_.reset();
  if (!file_) return;
  file_->summary.unfinished.clear();
  save("");
}

bool Trace::report() const {
  if (!error_.empty()) {
    print_problem(error_ + "\nThe trace ends there.");
  } else if (const auto missing = file_->summary.missing(); !missing.empty()) {
    print_problem(fmt::format("warning: the trace {} is incomplete:\n{}", path_, fmt::join(missing, "\n")));
  }
  return error_.empty();
}

}  // namespace dtest
