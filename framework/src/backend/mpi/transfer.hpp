#pragma once

#include "backend/mpi/types.hpp"

namespace dtest::mpi {

/// One operation on its way through MPI. It must not move, as MPI points into it.
class Transfer {
 public:
  Transfer(Operation operation, MPI_Comm comm, Typing typing, bool blocking)
      : operation_(std::move(operation)), comm_(comm), typing_(typing), blocking_(blocking) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  void start(Platform& platform);
  /// Do not call it again once it has said true.
  [[nodiscard]] bool test();

 private:
  template <class Blocking, class Nonblocking, class... Arguments>
  void call(const char* name, Blocking blocking, Nonblocking nonblocking, Arguments... arguments);

  void start_reduction(Platform& platform);
  void start_uneven();
  void start_pairwise();
  [[nodiscard]] bool try_to_receive() const;
  void finish() const;

  Operation operation_;
  MPI_Comm comm_;
  Typing typing_;
  bool blocking_;
  int rank_ = 0;
  int size_ = 0;
  int count_ = 0;
  MPI_Request request_ = MPI_REQUEST_NULL;
  Memory scaled_;
  std::vector<int> layout_;  ///< Counts and displacements.
};

}  // namespace dtest::mpi
