// The ranks' own traffic, on a private MPI communicator. No verdict depends on a reduction, which is what
// is under test, and the collectives here bypass PMPI layers.
#pragma once

#include <mpi.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "core/portable.hpp"

namespace dtest {

/// World ranks, ascending. The first is always 0.
using Group = std::span<const int>;

/// What a rank brings to a gate. Every rank leaves with the bitwise OR of them all, and the XOR of their
/// balances.
class Ballot {
 public:
  explicit Ballot(u64 signature, u64 flags = 0, u64 digest = 0, u64 balance = 0)
      : words_{signature, ~signature, digest, ~digest, flags, balance} {}

  [[nodiscard]] bool same_signature() const { return (words_[0] & words_[1]) == 0; }
  [[nodiscard]] bool same_digest() const { return (words_[2] & words_[3]) == 0; }
  [[nodiscard]] u64 flags() const { return words_[4]; }
  [[nodiscard]] bool is_balanced() const { return words_[5] == 0; }

 private:
  friend class Peers;
  std::array<u64, 6> words_;
};

/// Lives between MPI_Init and MPI_Finalize, which frees what it holds.
class Peers {
 public:
  Peers();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(everyone_.size()); }
  [[nodiscard]] Group everyone() const { return everyone_; }

  /// This rank's place among those that share its memory, and their number.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  [[nodiscard]] int local_size() const { return local_size_; }

  /// Returns on every member once all have voted.
  [[nodiscard]] Ballot vote(Group group, Ballot ballot) const {
    return announce(group, tally(group, ballot));
  }
  void barrier(Group group) const { static_cast<void>(vote(group, Ballot{0})); }

  /// The halves of a vote. Only rank 0 gets the whole tally, and the others wait until it announces.
  [[nodiscard]] Ballot tally(Group group, Ballot ballot) const;
  Ballot announce(Group group, Ballot ballot) const;

  /// The members' texts on rank 0; nothing elsewhere.
  [[nodiscard]] std::vector<std::string> collect(Group group, const std::string& text) const;

  /// Rank 0's text, on every rank or on every member of a communicator from `make_comm`.
  [[nodiscard]] std::string broadcast(std::string text, MPI_Comm members = MPI_COMM_NULL) const;

  /// A new communicator. Collective over the members only.
  [[nodiscard]] MPI_Comm make_comm(Group group) const;

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int local_rank_ = 0;
  int local_size_ = 1;
  std::vector<int> everyone_;
};

}  // namespace dtest
