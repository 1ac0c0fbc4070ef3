// Votes among the ranks. They are point-to-point messages up and down a tree, as a verdict must not depend on
// a reduction, which is what is under test.
#pragma once

#include <array>
#include <span>

#include "util/portable.hpp"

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

  void merge(const Ballot& other) {
    for (std::size_t i = 0; i + 1 < words_.size(); ++i) words_[i] |= other.words_[i];
    words_.back() ^= other.words_.back();
  }

 private:
  std::array<u64, 6> words_;
};

/// Carries ballots between two ranks, in order.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual int rank() const = 0;
  virtual void send(int to, const Ballot& ballot) const = 0;
  /// Waits for it.
  [[nodiscard]] virtual Ballot receive(int from) const = 0;

  /// Returns on every member once all have voted.
  [[nodiscard]] Ballot vote(Group group, Ballot ballot) const {
    return announce(group, tally(group, ballot));
  }
  void barrier(Group group) const { static_cast<void>(vote(group, Ballot{0})); }

  /// The halves of a vote. Only rank 0 gets the whole tally, and the others wait until it announces.
  [[nodiscard]] Ballot tally(Group group, Ballot ballot) const;
  Ballot announce(Group group, Ballot ballot) const;
};

}  // namespace dtest
