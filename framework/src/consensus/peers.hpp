// The ranks' own traffic, on a private MPI communicator. Its collectives bypass PMPI layers.
#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "consensus/vote.hpp"

namespace dtest {

/// Lives between MPI_Init and MPI_Finalize, which frees what it holds.
class Peers final : public Transport {
 public:
  Peers();

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(everyone_.size()); }
  [[nodiscard]] Group everyone() const { return everyone_; }

  /// This rank's place among those that share its memory, and their number.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  [[nodiscard]] int local_size() const { return local_size_; }

  void send(int to, const Ballot& ballot) const override;
  [[nodiscard]] Ballot receive(int from) const override;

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
