// One rank's part in --trace.
#pragma once

#include <optional>

#include "cli/options.hpp"
#include "consensus/peers.hpp"
#include "core/result.hpp"
#include "monitor/hub.hpp"
#include "monitor/trace_file.hpp"
#include "plan/plan.hpp"

namespace dtest {

/// After each case the ranks send its records to rank 0, which appends them. So hosts need share no folder,
/// memory does not grow with the run, and a run that is cut short loses the records of one case.
class Trace {
 public:
  /// On rank 0, before anything runs. Throws UsageError.
  static void check(const Options& options);

  /// Collective over all ranks. `ranks` is set on rank 0.
  Trace(const Peers& peers, Group active, const Options& options, const std::vector<RankInfo>& ranks,
        const std::vector<Case>& plan, std::size_t first_case, bool kernels);

  void begin_case(std::size_t index);
  /// Call it once the device is idle.
  void end_case();
  /// Collective over the case's group, none of which may be waiting for another vote.
  void gather(Group group);
  /// On rank 0, after `gather`.
  void write(Status status);

  /// On each rank, while it has its device.
  void stop();
  /// On rank 0: says what is missing. False if the file could not be written.
  [[nodiscard]] bool report() const;

 private:
  void open_file(const Options& options, const std::vector<RankInfo>& ranks, std::size_t first_case,
                 const std::vector<std::string>& troubles);
  void ask_time();
  void tell_time(int rank) const;
  void save(std::string_view events);
  [[nodiscard]] std::int64_t shift() const { return offset_ - origin_; }

  const Peers& peers_;
  const std::vector<Case>& plan_;
  std::string path_;
  std::optional<monitor::Tap> tap_;
  monitor::TraceEvents events_;
  std::vector<ActivityRecord> batch_;
  std::uint64_t dropped_ = 0;  ///< How many dropped records this rank has told rank 0 of.
  std::size_t index_ = 0;
  std::int64_t began_ = 0;

  std::int64_t origin_ = 0;  ///< On rank 0's clock.
  std::int64_t offset_ = 0;  ///< From this rank's clock to rank 0's.
  std::int64_t clock_error_ = 0;
  std::int64_t aligned_ = 0;

  // On rank 0.
  std::optional<monitor::TraceFile> file_;
  std::string gathered_;
  std::uint64_t gathered_records_ = 0;
  std::string error_;
};

}  // namespace dtest
