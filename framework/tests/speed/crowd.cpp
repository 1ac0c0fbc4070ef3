#include "crowd.hpp"

#include "watchdog/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "blame/abridge.hpp"
#include "util/text.hpp"

namespace dtest::speed {
namespace {

/// Well within the usual limit on open files.
constexpr int ranks_per_process = 512;

void play(int parent, int first, int end, const std::function<RankState(int)>& state_of) {
  std::array<char, 256> words{};
  if (recv(parent, words.data(), words.size() - 1, 0) <= 0) return;
  const auto parts = split(words.data(), ' ');
  const Endpoint endpoint{{"127.0.0.1"},
                          static_cast<std::uint16_t>(std::stoi(std::string{parts.at(0)})),
                          std::string{parts.at(1)},
                          std::string{parts.at(2)}};
  asio::io_context io;
  int joined = 0;
  for (int rank = first; rank < end; ++rank, ++joined) {
    auto socket = dial(io, endpoint, rank, std::chrono::seconds{60});
    if (!socket) break;
    const auto link = std::make_shared<Link>(std::move(*socket));
    link->receive_all([&, rank, link](const std::optional<Message>& message) {
      if (message && message->type == Message::Type::ask)
        link->send({.type = Message::Type::state, .state = abridged(state_of(rank), message->asked)});
    });
  }
  send(parent, &joined, sizeof joined, MSG_NOSIGNAL);
  io.run();
}

}  // namespace

Crowd::Crowd(int ranks, const std::function<RankState(int)>& state_of) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) throw Error("socketpair failed");
  for (int first = 1; first < ranks; first += ranks_per_process, ++processes_) {
    const pid_t child = fork();
    if (child < 0) throw Error("fork failed");
    if (child > 0) continue;
    close(ends[0]);
    play(ends[1], first, std::min(first + ranks_per_process, ranks), state_of);
    _exit(0);
  }
  close(ends[1]);
  socket_ = ends[0];
}

int Crowd::invite(const Endpoint& endpoint) const {
  const std::string words =
      std::to_string(endpoint.port) + " " + endpoint.hello_token + " " + endpoint.welcome_token;
  for (int process = 0; process < processes_; ++process)
    send(socket_, words.data(), words.size(), MSG_NOSIGNAL);
  int all = 0;
  for (int process = 0, joined = 0; process < processes_; ++process)
    all += recv(socket_, &joined, sizeof joined, 0) > 0 ? joined : 0;
  return all;
}

}  // namespace dtest::speed
