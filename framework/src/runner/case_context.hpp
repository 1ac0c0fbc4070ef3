// One rank's state in one run of one case: what stands behind World and Trial.
#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "runner/communicators.hpp"
#include "runner/known_defects.hpp"

namespace dtest {

/// What lasts for the whole run.
struct Services {
  const Peers& peers;
  Recorder& recorder;
  Watchdog& watchdog;
  Runtime& runtime;
  Backend& backend;
  Communicators& communicators;
  std::string backend_name;
  Library library;
  std::vector<std::string> modes;
};

namespace detail {

/// Leaving the test is a gate like any other, so a rank that leaves early meets its peers at whatever gate
/// they are, and no vote is ever abandoned.
class CaseContext {
 public:
  /// What a vote tells besides agreement.
  enum Flag : u64 { has_news = 1, left_early = 2, broke_communicator = 4, used_mpi = 8 };

  /// `test` tells tests apart. `key` stands for the seed, the case and its repeat.
  CaseContext(Services& shared, Group members, const void* test, std::size_t mode, u64 serial, u64 key);

  Services& services;
  const Group group;
  const int rank;

  /// Whether the case has ended on this rank. CHECK swallows exceptions, so this is what makes it stick.
  [[nodiscard]] bool is_over() const { return over_; }
  [[nodiscard]] bool is_unwinding() const { return std::uncaught_exceptions() > outer_exceptions_; }
  /// Throws Cancelled if the case is over. A destructor during unwinding gets false instead.
  [[nodiscard]] bool proceed() const;

  /// Waits for the group. The result is that of `proceed` afterwards.
  bool gate(const Call& call);
  void all_reduce(View input, View output, Op op, Place place);
  [[noreturn]] void skip(const std::string& reason);
  void skip_if_unsupported(const AllReduce& call);
  [[nodiscard]] MPI_Comm user_comm();

  /// Dropped once the case is over: it would be fallout.
  void add(Finding finding);
  /// As `add`, and ends the case. An exception that was already on its way when the case ended counts too.
  void leave_with(Finding finding);
  void enter_subcase(std::string path, int line);

  /// The number of the trial, from 1, and the key of its data.
  [[nodiscard]] std::pair<u64, u64> next_trial();
  [[nodiscard]] Circumstances circumstances(const AllReduce& call) const;

  /// After the body. The result of the gate at which the ranks disagreed, if they did.
  [[nodiscard]] const std::optional<Ballot>& disagreement() const { return disagreement_; }
  /// Otherwise, what this rank brings to the last gate.
  [[nodiscard]] Ballot parting_ballot();
  /// Replaces the communicators that `flags` call in doubt.
  void clean_up(u64 flags, bool agreed) const;

 private:
  void end(Ending ending, std::string reason = "");

  const void* test_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::size_t mode_;
  u64 serial_;
  u64 key_;
  MPI_Comm user_comm_;
  int outer_exceptions_ = std::uncaught_exceptions();
  u64 trials_ = 0;
  u64 path_ = 0;  ///< Stands for all subcases entered so far.
  std::atomic<u64> flags_ = 0;
  std::atomic<bool> over_ = false;
  bool ended_while_unwinding_ = false;
  std::optional<Ballot> disagreement_;
};

}  // namespace detail
}  // namespace dtest
