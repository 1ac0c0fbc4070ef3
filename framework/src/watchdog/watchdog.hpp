// A thread on every rank that keeps the run from hanging or dying in silence. It never calls MPI, which
// goes quiet after a crash inside it. On rank 0 the same thread runs the coordinator.
#pragma once

#include <functional>
#include <memory>

#include "watchdog/coordinator.hpp"
#include "watchdog/endpoint.hpp"
#include "watchdog/recorder.hpp"

namespace dtest {

/// The methods are for the main thread. The callbacks run on the watchdog's.
class Watchdog {
 public:
  /// What rank 0 does with the coordinator's findings.
  struct ReportSink {
    std::function<void(const Failure&)> note;
    /// Writes the reports, and returns the exit code.
    std::function<int(const PostMortem&)> conclude;
  };

  /// Until it is linked to a coordinator, it enforces the recorder's deadline by itself, and calls
  /// `on_giving_up` before it ends the process.
  Watchdog(Recorder& recorder, std::function<void(const Failure&)> on_giving_up);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Sets the traps. Call it after MPI_Init.
  void arm();

  /// On rank 0: starts the coordinator. The endpoint has no address if nothing could listen.
  Endpoint start_coordinator(int size, const Addresses& addresses, ReportSink report_sink);
  /// On the other ranks. `on_rank_zero_lost` gets the failure when rank 0 is gone and cannot report it.
  bool join(const Endpoint& endpoint, int rank, std::function<void(const Failure&)> on_rank_zero_lost);
  /// On rank 0, when the ranks have had their chance to join.
  void stop_listening();

  void describe(std::vector<RankInfo> ranks);
  /// `is_behind` must stay valid until it is replaced, also by an empty one.
  void watch_device(std::function<bool()> is_behind);

  /// Releases the ranks that wait in a library call of stage `serial`.
  void cancel_peers(std::uint64_t serial);
  [[noreturn]] void fail(Fault::Cause cause, const std::string& text);

  /// Call it last of all. When every rank has, rank 0 runs `report` with the failed checks that belong to no
  /// case, and its result is the exit code on all. No rank fails before that, as the launcher would kill rank
  /// 0.
  int finish(const std::function<int(const std::vector<Failure>& strays)>& report);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dtest
