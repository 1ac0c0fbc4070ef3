#include "monitor/trace_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/json.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest::monitor {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;
constexpr std::string_view opening = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";

[[noreturn]] void refuse(const std::string& path, std::string_view why) {
  throw UsageError(fmt::format("--trace: cannot write {}: {}", path, why));
}

std::string read_at(int descriptor, std::size_t offset, std::size_t most) {
  std::string bytes(most, '\0');
  const auto got = pread(descriptor, bytes.data(), most, static_cast<off_t>(offset));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

int open_locked(const std::string& path) {
  std::error_code error;
  if (fs::is_symlink(path, error)) refuse(path, "it is a link");
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) refuse(path, "it is no plain file");
  if (!fs::path{path}.has_filename()) refuse(path, "that names a folder");
  fs::create_directories(fs::absolute(path).parent_path(), error);
  if (error) refuse(path, error.message());
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) refuse(path, std::strerror(errno));
  const bool is_locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  const std::string start = read_at(descriptor, 0, opening.size());
  if (is_locked && (start.empty() || start == opening)) return descriptor;
  close(descriptor);
  refuse(path, is_locked ? "it is in the way, and no trace of dtest's" : "another run is writing it");
}

bool write_at(int descriptor, std::string_view bytes, std::size_t offset) {
  while (!bytes.empty()) {
    const auto written = pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno != EINTR) return false;
    const auto done = static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    bytes.remove_prefix(done);
    offset += done;
  }
  return true;
}

/// One line: the last event, which shows a viewer what is missing, and the summary.
std::string ending_of(const TraceSummary& summary, std::int64_t time) {
  const std::vector<std::string> missing = summary.missing();
  const Json data{{"format", format_version},
                  {"complete", missing.empty()},
                  {"missing", missing},
                  {"records", summary.records},
                  {"dropped", summary.dropped},
                  {"cases_left_out", summary.cases_left_out},
                  {"clock_error_ns", summary.clock_error},
                  {"origin_us", summary.origin},
                  {"plan", summary.plan},
                  {"next_case", summary.next_case},
                  {"gaps", summary.gaps}};
  TraceEvents last{0};
  last.add_mark(missing.empty() ? "end of the run" : fmt::format("INCOMPLETE: {}", fmt::join(missing, "; ")),
                time);
  return fmt::format("{}],\"otherData\":{}}}", last.text.substr(0, last.text.rfind(',')), to_line(data));
}

}  // namespace

std::vector<std::string> TraceSummary::missing() const {
  std::vector<std::string> all = gaps;
  if (cases_left_out > 0)
    all.push_back(fmt::format("{} did not fit within the limit of size", counted(cases_left_out, "case")));
  if (dropped > 0) all.push_back(fmt::format("{} dropped", counted(dropped, "record")));
  if (!unfinished.empty()) all.push_back(unfinished);
  return all;
}

void TraceFile::check(const std::string& path) {
  std::error_code ignored;
  const bool existed = fs::exists(path, ignored);
  close(open_locked(path));
  if (!existed) fs::remove(path, ignored);
}

TraceFile::TraceFile(std::string path, const TraceSummary& fresh, bool resume, std::size_t limit)
    : summary(fresh), path_(std::move(path)), descriptor_(open_locked(path_)), limit_(limit) {
  if (resume && take_over()) return;
  events_end_ = opening.size();
  if (ftruncate(descriptor_, 0) == 0 && write_at(descriptor_, opening, 0)) return;
  const std::string why = std::strerror(errno);
  close(descriptor_);
  refuse(path_, why);
}

TraceFile::~TraceFile() { close(descriptor_); }

bool TraceFile::take_over() {
  constexpr std::size_t longest_ending = std::size_t{1} << 24;
  const auto size = static_cast<std::size_t>(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0));
  const std::size_t from = size - std::min(size, longest_ending);
  const std::string tail = read_at(descriptor_, from, size - from);
  const std::size_t line = tail.rfind('\n') + 1;
  if (read_at(descriptor_, 0, opening.size()) != opening) return false;
  try {
    const Json data = parse_json(std::string{opening} + tail.substr(line)).at("otherData");
    if (data.at("format") != format_version || data.at("plan") != summary.plan) return false;
    summary = {summary.plan,
               data.at("origin_us").get<std::int64_t>(),
               data.at("next_case").get<std::size_t>(),
               data.at("records").get<std::uint64_t>(),
               data.at("dropped").get<std::uint64_t>(),
               data.at("cases_left_out").get<std::uint64_t>(),
               data.at("clock_error_ns").get<std::int64_t>(),
               data.at("gaps").get<std::vector<std::string>>()};
  } catch (const std::exception&) {
    return false;
  }
  events_end_ = from + line;
  ending_ = tail.substr(line);
  return true;
}

bool TraceFile::has_room(std::size_t bytes, bool failed) const {
  return events_end_ + bytes <= (failed ? limit_ : limit_ / 4 * 3);
}

void TraceFile::write(std::string_view events, std::int64_t time) {
  std::string ending = ending_of(summary, time);
  // Spaces cover the rest of a longer old ending, so that one write replaces it all.
  if (events.size() + ending.size() < ending_.size()) ending.resize(ending_.size() - events.size(), ' ');
  if (!write_at(descriptor_, std::string{events} + ending, events_end_)) {
    const std::string why = std::strerror(errno);
    if (ftruncate(descriptor_, static_cast<off_t>(events_end_ + ending_.size())) == 0)
      write_at(descriptor_, ending_, events_end_);
    refuse(path_, why);
  }
  events_end_ += events.size();
  ending_ = std::move(ending);
}

}  // namespace dtest::monitor
