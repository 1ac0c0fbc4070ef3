#pragma once

#include "backend/mpi/types.hpp"

namespace dtest::mpi {

struct Seat {
  MPI_Comm comm;
  int rank;
  int size;
};

/// One operation on its way through MPI. It must not move, as MPI points into it.
class Transfer {
 public:
  /// The operation must outlive it.
  Transfer(const Operation& operation, Seat seat, Typing typing, bool blocking)
      : operation_(operation),
        comm_(seat.comm),
        typing_(typing),
        blocking_(blocking),
        rank_(seat.rank),
        size_(seat.size) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  void start(Platform& platform);
  /// Do not call it again once it has said true.
  [[nodiscard]] bool test();

 private:
  template <class Blocking, class Nonblocking, class... Arguments>
  void call(const char* name, Blocking blocking, Nonblocking nonblocking, Arguments... arguments);

  void start_reduction(Platform& platform);
  /// Makes rows of counts and offsets: those of the blocks that are sent, and then of those that are
  /// received.
  void lay_out();
  [[nodiscard]] int* row(std::size_t number) { return &layout_[number * static_cast<std::size_t>(size_)]; }
  void start_pairwise();
  [[nodiscard]] bool try_to_receive() const;
  void finish() const;

  const Operation& operation_;
  MPI_Comm comm_;
  Typing typing_;
  bool blocking_;
  int rank_;
  int size_;
  int count_ = 0;
  MPI_Request request_ = MPI_REQUEST_NULL;
  Memory scaled_;
  std::vector<int> layout_;
};

}  // namespace dtest::mpi
