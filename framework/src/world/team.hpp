// What stands behind a World: some ranks of a case, and their communicator.
#pragma once

#include <algorithm>

#include <dtest/case_handle.hpp>
#include <dtest/world.hpp>

#include "world/case_context.hpp"

namespace dtest::detail {

/// What is asked of a user's own arithmetic.
inline constexpr Semantics all_promised{.keeps_subnormals = true, .nan_loses_min_max = true};

/// The same for equal calls.
u64 signature_of(const Call& call);

/// Makes `current_world()` give another World. Returns the one that it gave.
World* replace_current_world(World* world);

class Team {
 public:
  /// All ranks of the case.
  explicit Team(CaseContext& whole);
  /// One that a test makes. It takes over `control`, which holds its ranks.
  Team(CaseContext& whole, CommSetup made_with, MPI_Comm control, u64 key);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  static Team& of(const World& world) { return *world.team_; }

  CaseContext& context;
  const CommSetup setup;
  double start_microseconds = 0;  ///< That the library took to make a communicator for the test.

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }
  /// World ranks, in the team's order.
  [[nodiscard]] Group members() const { return members_; }
  /// The same on all its ranks.
  [[nodiscard]] u64 key() const { return key_; }
  [[nodiscard]] MPI_Comm control() const { return control_; }
  [[nodiscard]] MPI_Comm user_comm() { return is_whole_ ? context.user_comm() : user_comm_; }

  /// For the whole team of a test that `connects_itself`.
  void connect() { communicator_ = &context.services.communicators.of_backend(members_, context.variant); }
  /// Throws Error after `abort`.
  [[nodiscard]] Communicator& communicator() const;
  void adopt(std::unique_ptr<Communicator> made) { communicator_ = (owned_ = std::move(made)).get(); }
  void abort();

  /// Why it takes no calls.
  enum class Halt : std::uint8_t { none, stranded, revoked, suspended } halt = Halt::none;
  /// Throws Error unless it takes calls.
  void require_running() const;
  /// Throws Error for the whole team, and inside a group, a queue or a capture.
  void require_made_by_test(const char* what) const;

  /// Waits for the team. The result is that of `CaseContext::proceed` afterwards. `extra` must agree too.
  bool gate(const Step& step, u64 extra = 0);
  /// Every member's text, on every member. It passes a gate first, and gives nothing if that ends the case.
  [[nodiscard]] std::vector<std::string> exchange(const Step& step, const std::string& text);
  /// For a collective that passes no gate: the next one compares it.
  void note_ungated(const Call& call, u64 extra = 0);

  [[nodiscard]] std::shared_ptr<void> add_observer(CallObserver observer);
  [[nodiscard]] bool has_observers() const {
    return std::ranges::any_of(observers_, [](const auto& entry) { return !entry.expired(); });
  }
  template <class Visit>
  void each_observer(Visit visit) const {
    for (const auto& entry : observers_) {
      if (const auto observer = entry.lock()) visit(*observer);
    }
  }

  /// If there is a reason, it skips the case as one that the backend cannot run. All the team's ranks call
  /// it.
  void skip_for(const std::optional<std::string>& reason) const;
  void skip_without(Extension extension) const { skip_for(context.services.backend.why_without(extension)); }
  /// A Trial's call need not reach the library, as a test may make it of other calls.
  void skip_if_unsupported(const Call& call, bool in_place, bool reaches_library,
                           const Blocks& shares = {}) const;
  /// What the library promises for a reduction on this communicator. The same on all its ranks.
  [[nodiscard]] Semantics semantics(const Call& call) const;
  [[nodiscard]] Circumstances circumstances(const Call& call) const;

  /// The Trials that follow get the data of a case with this key.
  void start_anew(u64 key) {
    key_ = key;
    trials_ = children_ = 0;
  }
  /// From 1.
  [[nodiscard]] u64 next_trial() { return ++trials_; }
  [[nodiscard]] u64 next_child() { return ++children_; }
  /// From 1, for each sender and receiver.
  [[nodiscard]] u64 next_message(int from, int to, bool sending) { return ++messages_[{from, to, sending}]; }

 private:
  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call) const;
  [[nodiscard]] std::optional<std::string> why_spared(const Call& call, bool in_place,
                                                      const Blocks& shares) const;
  void gate_among_members(const Step& step, u64 signature);
  void close();

  bool is_whole_;
  std::vector<int> own_members_;
  Group members_;
  int rank_ = 0;
  u64 key_;
  MPI_Comm control_;
  MPI_Comm user_comm_ = MPI_COMM_NULL;
  std::unique_ptr<Communicator> owned_;
  Communicator* communicator_ = nullptr;
  std::vector<std::weak_ptr<CallObserver>> observers_;
  u64 ungated_ = 0;
  u64 trials_ = 0;
  u64 children_ = 0;
  std::map<std::tuple<int, int, bool>, u64> messages_;
};

}  // namespace dtest::detail
