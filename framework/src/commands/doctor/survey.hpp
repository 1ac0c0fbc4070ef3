// The rounds of messages in which rank 0 hears every rank, and has the hosts try to reach each other.
#pragma once

#include <memory>

#include "commands/doctor/mailbox.hpp"
#include "commands/doctor/network.hpp"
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
  /// The account of each rank that gives one in time.
  [[nodiscard]] std::map<int, std::string> hear(std::string own);
  /// Fills in the results.
  void try_routes(std::vector<Route>& routes, const Ranks& ranks);
  /// Returns whether all messages arrived, without which MPI_Finalize would hang.
  [[nodiscard]] bool dismiss();

  /// For the other ranks: gives the account, and does as rank 0 says. Returns what `dismiss` did. Throws
  /// Error if rank 0 falls silent.
  [[nodiscard]] bool serve(std::string account);

 private:
  using Texts = std::map<int, std::string>;

  [[nodiscard]] Texts ask(const char* step, const Texts& orders);
  [[nodiscard]] std::string obey(const std::string& order);

  double timeout_;
  Progress on_step_;
  Mailbox mailbox_;
  std::shared_ptr<class Responder> responder_;
  std::vector<int> heard_;
  int round_ = 0;
  bool is_whole_ = true;
};

}  // namespace dtest::doctor
