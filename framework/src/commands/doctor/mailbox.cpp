#include "commands/doctor/mailbox.hpp"

#include <cstdint>
#include <set>

#include "util/poll.hpp"

namespace dtest::doctor {
namespace {

using Clock = std::chrono::steady_clock;

template <class Done>
void poll_for(double seconds, Done done) {
  const auto start = Clock::now();
  poll([&] { return done() || std::chrono::duration<double>(Clock::now() - start).count() > seconds; });
}

enum class Delivery : std::uint8_t { pending, done, failed };

Delivery test_delivery(MPI_Request& request) {
  int done = 0;
  if (PMPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return Delivery::failed;
  return done != 0 ? Delivery::done : Delivery::pending;
}

}  // namespace

Mailbox::Mailbox() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

void Mailbox::send(int to, int tag, std::string text) {
  Letter& letter = outgoing_.emplace_back(Letter{to, std::move(text)});
  if (PMPI_Isend(letter.text.data(), static_cast<int>(letter.text.size()), MPI_BYTE, to, tag, MPI_COMM_WORLD,
                 &letter.request) != MPI_SUCCESS) {
    outgoing_.pop_back();
  }
}

std::map<int, std::string> Mailbox::receive(const std::vector<int>& from, int tag, double seconds,
                                            const std::function<void(const std::vector<int>&)>& on_wait) {
  std::set<int> awaited{from.begin(), from.end()};
  std::list<Letter> arriving;
  std::map<int, std::string> texts;
  const auto take_next = [&] {
    int found = 0;
    MPI_Status status;
    if (PMPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &status) != MPI_SUCCESS || found == 0)
      return false;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    Letter& letter =
        arriving.emplace_back(Letter{status.MPI_SOURCE, std::string(static_cast<std::size_t>(bytes), '\0')});
    if (PMPI_Irecv(letter.text.data(), bytes, MPI_BYTE, letter.peer, tag, MPI_COMM_WORLD, &letter.request) ==
        MPI_SUCCESS) {
      return true;
    }
    arriving.pop_back();
    return false;
  };
  auto last_told = Clock::now();
  poll_for(seconds, [&] {
    while (!awaited.empty() && take_next()) continue;
    arriving.remove_if([&](Letter& letter) {
      const Delivery delivery = test_delivery(letter.request);
      if (delivery == Delivery::pending) return false;
      if (awaited.erase(letter.peer) > 0 && delivery == Delivery::done)
        texts[letter.peer] = std::move(letter.text);
      return true;
    });
    if (on_wait && !awaited.empty() && Clock::now() - last_told > std::chrono::milliseconds(200)) {
      on_wait({awaited.begin(), awaited.end()});
      last_told = Clock::now();
    }
    return awaited.empty();
  });
  abandoned_.splice(abandoned_.end(), arriving);
  return texts;
}

void Mailbox::flush(double seconds) {
  poll_for(seconds, [&] {
    outgoing_.remove_if([](Letter& letter) { return test_delivery(letter.request) != Delivery::pending; });
    return outgoing_.empty();
  });
}

}  // namespace dtest::doctor
