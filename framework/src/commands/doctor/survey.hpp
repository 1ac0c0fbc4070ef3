// The rounds of messages in which rank 0 hears every rank, and has the hosts try to reach each other.
#pragma once

#include <memory>

#include "commands/doctor/mailbox.hpp"
#include "commands/doctor/network.hpp"
#include "core/json.hpp"
#include "os/isolated.hpp"

namespace dtest::doctor {

/// Each rank has one, after MPI_Init. Every wait ends within a few times `timeout`.
class Survey {
 public:
  /// `on_step` is told what comes next, and how many seconds that can take.
  Survey(double timeout, Progress on_step) : timeout_(timeout), on_step_(std::move(on_step)) {}

  [[nodiscard]] int rank() const { return mailbox_.rank(); }
  [[nodiscard]] int size() const { return mailbox_.size(); }

  // For rank 0, in this order.
  /// The `RankFacts`, as JSON text, of each rank that sends them in time.
  [[nodiscard]] std::map<int, std::string> hear(std::string own);
  /// Has the hosts try the routes, and sets the `result` of each.
  void try_routes(std::vector<Route>& routes, const Ranks& ranks);
  /// Returns whether all messages arrived, without which MPI_Finalize would hang.
  [[nodiscard]] bool dismiss();

  /// For the other ranks: sends its `RankFacts`, and does as rank 0 says. Returns what `dismiss` did. Throws
  /// Error if rank 0 falls silent.
  [[nodiscard]] bool serve(std::string account);

 private:
  using JsonByRank = std::map<int, Json>;
  struct Responder;

  /// One round: gives each rank its order, and returns the answers that come in time.
  [[nodiscard]] JsonByRank ask(const char* step, const JsonByRank& orders);
  /// Carries out an order to listen, to call or to ping, and returns the answer for rank 0.
  [[nodiscard]] Json obey(const Json& order);

  double timeout_;
  Progress on_step_;
  Mailbox mailbox_;
  std::shared_ptr<Responder> responder_;
  std::vector<int> heard_;
  int round_ = 0;
  bool is_whole_ = true;
};

}  // namespace dtest::doctor
