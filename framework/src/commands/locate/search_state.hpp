// Rank 0's side of a search: it keeps the readings in the journal, and turns them into the run's verdict.
#pragma once

#include <mutex>

#include "commands/locate/verdict.hpp"
#include "report/run_log.hpp"
#include "watchdog/coordinator.hpp"

namespace dtest::locate {

/// The stage of the incident that holds the findings.
inline constexpr std::string_view findings_stage = "locate";
/// The site of a hang or crash that a probe accounts for.
inline constexpr std::string_view stopped_round_site = "a round of the search";

/// `cut_short` is for the watchdog's thread, and the rest for the main one.
class SearchState {
 public:
  /// Takes up what earlier attempts left in `log`. Throws UsageError.
  SearchState(RunLog& log, Strategy strategy, std::size_t timed_bytes);

  /// The processors that each rank may use.
  void set_processors(const std::vector<std::vector<int>>& of_ranks);
  /// The verdict says so if memory made the large collectives smaller than was `wanted`.
  void set_large_size(std::size_t wanted, std::size_t used);
  /// Whether to start the job's communicator. If so, a hang or crash before the next round is that start's.
  [[nodiscard]] bool begin_start();
  /// The next round and its number. The round is empty when the search is over.
  [[nodiscard]] std::pair<std::size_t, Round> begin_round();
  /// Takes each rank's encoded reports.
  void end_round(const std::vector<std::string>& reports);

  /// Writes the verdict, and fails the run if it has any finding or the search is not over.
  void conclude();
  /// Keeps what the ranks had finished. A failure that a probe accounts for loses its culprits, who are only
  /// suspects here.
  void cut_short(PostMortem& conclusion);

  /// As it was last written.
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }

 private:
  void record(std::vector<Reading> readings);
  void convict(const std::vector<Failure>& failures);
  void record_stop(PostMortem& conclusion);
  void save_readings();
  void save_verdict(bool is_final);

  std::timed_mutex mutex_;
  RunLog& log_;
  std::size_t timed_bytes_;
  std::string shortfall_;  ///< A line of evidence, if memory cut the large collectives.
  Search search_;
  Round round_;  ///< In progress.
  Verdict verdict_;
  std::size_t readings_ = 0;
  std::size_t saved_readings_ = 0;
  bool is_starting_ = false;
  bool concluded_ = false;
};

}  // namespace dtest::locate
