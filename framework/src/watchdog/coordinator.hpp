// Rank 0's view of all watchdogs. It notices the first thing that the run cannot come back from, gathers
// the evidence and concludes. It owns no thread, socket or clock.
#pragma once

#include <optional>

#include "blame/hang.hpp"
#include "watchdog/message.hpp"

namespace dtest {

struct PostMortem {
  Stage stage;
  std::vector<Failure> failures;
  bool interrupted = false;       ///< The whole job was told to stop.
  bool setup_failed = false;      ///< Start-up gave an error, as opposed to hanging or crashing.
  std::vector<RankState> states;  ///< Of the members that answered.
  std::vector<Failure> strays;    ///< As from `Coordinator::strays`.
};

/// Measures how long a stage has lasted. Time in which this process did not run is left out, so a
/// suspended job does not wake up overdue.
class StageClock {
 public:
  /// Returns the seconds that `stage` has lasted.
  double advance(const Stage& stage, double seconds);

  static double credit(double seconds) { return seconds < 0.5 ? seconds : 0.5; }

 private:
  Stage stage_;
  double elapsed_ = 0;
};

class Coordinator {
 public:
  struct Hooks {
    /// To a rank that has joined. Rank 0 always has.
    std::function<void(int rank, const Message&)> send;
    /// The first sign of trouble, to be written down before a launcher can kill this process.
    std::function<void(const Failure&)> note;
    /// Called once.
    std::function<void(const PostMortem&)> conclude;
    Symbolize symbolize;
  };

  Coordinator(int size, Hooks hooks);

  void describe(std::vector<RankInfo> ranks) { ranks_ = std::move(ranks); }
  void joined(int rank);
  void receive(int rank, Message message);
  void closed(int rank);
  /// `seconds` have passed, and rank 0 is now at `stage`.
  void tick(double seconds, const Stage& stage);

  /// Nothing went wrong, and every rank that has joined is done.
  [[nodiscard]] bool all_done() const { return !investigation_ && pending_ == 0; }
  [[nodiscard]] bool is_investigating() const { return investigation_.has_value(); }
  /// The failed checks that belong to no case.
  [[nodiscard]] std::vector<Failure> strays() const;
  void broadcast(const Message& message) const;

 private:
  enum class Link : std::uint8_t { none, open, done, closed };

  struct Investigation {
    std::optional<Fault::Cause> cause;  ///< Empty for a hang.
    double age = 0;
    std::optional<double> asked_at;
    double answered_at = 0;
    bool hurried = false;  ///< The launcher is about to kill rank 0.
    bool concluded = false;
  };

  void add_fault(int rank, Fault fault);
  void pursue();
  /// The evidence without the states and faults, which are too large to copy.
  [[nodiscard]] Evidence roll_call() const;
  void conclude();

  Hooks hooks_;
  std::vector<RankInfo> ranks_;
  std::vector<Link> links_;
  std::size_t pending_ = 1;
  Stage stage_;
  StageClock clock_;
  double since_beat_ = 0;
  std::optional<std::uint64_t> cancelled_;
  std::optional<Investigation> investigation_;
  std::map<int, Fault> faults_;
  std::map<int, RankState> states_;
  std::map<int, std::vector<Finding>> strays_;
};

}  // namespace dtest
