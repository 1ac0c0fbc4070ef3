// What ranks observe, and what rank 0 makes of it. All text in here has been through `printable`.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/notices.hpp"
#include "core/wrong_output.hpp"

namespace dtest {

enum class Kind : std::uint8_t { assertion, exception, wrong_data, mismatch, hang, crash, lost, leak, slow };
inline constexpr auto kind_names = std::to_array<std::string_view>(
    {"assertion", "exception", "wrong_data", "mismatch", "hang", "crash", "lost", "leak", "slow"});

enum class Status : std::uint8_t { passed, failed, skipped, known, not_run };
inline constexpr auto status_names =
    std::to_array<std::string_view>({"passed", "failed", "skipped", "known", "not_run"});

inline std::string_view name(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }
inline bool ends_job(Kind kind) { return kind == Kind::hang || kind == Kind::crash || kind == Kind::lost; }
inline std::string_view name(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

namespace exit_code {
inline constexpr int passed = 0;
inline constexpr int failed = 1;
inline constexpr int usage = 2;
inline constexpr int cut_short = 3;
}  // namespace exit_code

/// A line of a test's source, with the file's path as the compiler had it. The line is 0 if there is none.
struct SourceLocation {
  std::string file;
  int line = 0;
};

SourceLocation location_of(Place place);

/// Something that went wrong on one rank.
struct Finding {
  Kind kind = Kind::assertion;
  std::string site;  ///< What failed, without values: the same on every rank and in every run.
  std::string text;
  std::string known;       ///< The known defect that explains it, if any.
  bool received = false;   ///< Another rank may have caused it.
  bool witness = false;    ///< Another rank did.
  WrongOutput clue;        ///< For a wrong output.
  std::uint64_t call = 0;  ///< Stands for the call whose Trial found it, so that its path can be named.
  bool had_data = false;   ///< A check failed after the rank had data from others, which may be the cause.
  SourceLocation location;
  bool is_stray_write = false;  ///< A write outside a buffer, which may have hit other memory too.
};

/// A finding whose site is a place in a test. `text` is made printable.
Finding finding_at(Place place, Kind kind, std::string_view text);

/// Where one rank's output is wrong, for the report's picture.
struct Damage {
  int rank = 0;
  std::uint64_t count = 0;
  std::uint64_t first = 0;  ///< The range of the wrong elements.
  std::uint64_t last = 0;
  std::uint64_t wrong = 0;
  std::string
      map;  ///< A character for each stretch of the output; docs/reference/results.md gives their meaning.
};

/// The findings of all ranks at one site.
struct Failure {
  Kind kind = Kind::assertion;
  std::string site;
  std::vector<int> culprits;
  std::vector<int> seen_by;
  std::string message;
  std::string rerun;
  std::string known;
  std::vector<std::string> fits;  ///< For unexplained data, the diagnoses that fit it too loosely to count.
  std::vector<int> suspects;      ///< The ranks that the evidence points to, and does not convict.
  std::vector<Damage> damage;
  std::string path;         ///< "Ring/Simple", or "Ring/LL or Tree/LL" if several calls could be the cause.
  std::uint64_t call = 0;   ///< As in a Finding. It is not stored.
  SourceLocation location;  ///< Only the journal stores it.
  std::optional<Diagnosis> diagnosis;  ///< For a wrong output. It is stored as the site.
  std::string experiment;  ///< What came of repeating its finding on other ranks; empty if that was not done.
  std::vector<int> link;   ///< The two ranks that it needs both of, by that experiment.
  bool is_stray_write = false;  ///< As in a Finding. It is not stored.

  /// Whether the case needs an earlier call in order to fail when it runs alone.
  [[nodiscard]] bool needs_history() const {
    return diagnosis == Diagnosis::stale || diagnosis == Diagnosis::unexplained;
  }
};

struct Coverage;
struct Timing;

/// How the reason starts for which a case is skipped when its buffers do not fit.
inline constexpr std::string_view not_enough_memory = "NOT ENOUGH MEMORY";

struct Outcome {
  Status status = Status::not_run;
  double seconds = 0;
  std::string reason;  ///< Why it was skipped.
  std::vector<Failure> failures;
  std::vector<std::string> notes;  ///< From MESSAGE and WARN.
  bool interrupted = false;        ///< Ended from outside, so `--resume` runs it again.
  std::uint64_t repeats = 0;       ///< How often it ran, under --repeat or --duration.
  std::uint64_t failed_repeats = 0;
  std::shared_ptr<const Timing> timing;  ///< Of a benchmark.
  std::shared_ptr<const Coverage> coverage;
};

struct RankInfo {
  int rank = 0;
  std::string host;
  std::string device;  ///< The model's name.
  int ordinal = -1;    ///< Among the GPUs that the rank sees; -1 without one.
  std::string uuid;
  std::string bus_id;
  bool idle = false;
  std::map<std::string, std::string> variables;  ///< Those that differ from rank 0's.
  int pid = 0;
  std::vector<std::string> further_bus_ids =
      {};  ///< Of the GPUs after its first, in a process that drives several.
};

struct RunInfo {
  std::string dtest_version;
  std::string command = "run";                  ///< Or bench, compare or locate.
  std::map<std::string, std::string> settings;  ///< That command's own.
  std::string started;                          ///< UTC, ISO 8601.
  std::string backend;
  std::string backend_version;
  std::string platform;
  Notices notices;
  std::map<std::string, std::string> versions;
  std::map<std::string, std::string> variables;  ///< Rank 0's NCCL and device variables.
  std::uint64_t seed = 0;
  std::string level;
  std::string rerun;            ///< The command that a rerun line adds its case to.
  std::string rerun_repeats;    ///< The options that it adds for a case without a count of its own.
  std::string rerun_selection;  ///< The options that it adds for the whole run.
  std::string plan;             ///< A digest of all that decides what runs.
  std::vector<RankInfo> ranks;
  bool reports_paths = false;  ///< Whether the library names its paths and transports.
  std::string blind_spot;      ///< What it could not name in this run, and why.
  /// The settings that bear on the result and are not in `variables`, as one text. Empty if the journal
  /// does not have them.
  std::string other_settings;
};

/// "rank 5 (node2, GPU 1)" or "ranks 0-5,7". `all` may be empty.
std::string introduce(const std::vector<int>& ranks, const std::vector<RankInfo>& all);

/// The host of each rank that is not idle. Hosts count from 0, in the order of their first ranks.
std::vector<int> number_hosts(const std::vector<RankInfo>& ranks);

/// A host as Slurm names it: without its domain, unless it is an address or another host of the job would
/// have that name too.
std::string node_name(const std::string& host, const std::vector<RankInfo>& job);

}  // namespace dtest
