// Messages between ranks that may never arrive. No call waits past its deadline, and none is a collective, so
// a rank that cannot be reached holds up no other.
#pragma once

#include <mpi.h>

#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

namespace dtest::doctor {

/// Lives from MPI_Init to the end of the process, as MPI may still hold the buffer of a lost message.
class Mailbox {
 public:
  Mailbox();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Returns at once. The text travels during later calls of `receive` and `flush`.
  void send(int to, int tag, std::string text);
  /// One text from each of the ranks `from` that sends it within `seconds`. While it waits, it tells
  /// `on_wait` now and then which are missing.
  [[nodiscard]] std::map<int, std::string> receive(
      const std::vector<int>& from, int tag, double seconds,
      const std::function<void(const std::vector<int>&)>& on_wait = {});
  /// Waits up to `seconds` for the texts that were sent to leave.
  void flush(double seconds);

 private:
  struct Letter {
    int peer = 0;
    std::string text;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  int rank_ = 0;
  int size_ = 1;
  std::list<Letter> outgoing_;
  std::list<Letter> abandoned_;
};

}  // namespace dtest::doctor
