#include "watchdog/channel.hpp"

#include <fcntl.h>

#include <deque>
#include <optional>
#include <thread>

#include <boost/asio/read.hpp>

namespace dtest {
namespace {

using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

/// A program that a test starts must not hold a link open after its rank has died.
void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

bool same_token(const std::string& given, const std::string& wanted) {
  if (given.size() != wanted.size()) return false;
  int difference = 0;  // in constant time
  for (std::size_t i = 0; i < given.size(); ++i) difference |= given[i] ^ wanted[i];
  return difference == 0;
}

/// Runs `io` until `done` or the deadline.
template <class Done>
void run_until(asio::io_context& io, Clock::time_point deadline, Done done) {
  io.restart();
  while (!done() && io.run_one_until(deadline) > 0) continue;
}

/// One round of dialling. Hello is said on one connection at a time, so that a rank is admitted only once.
std::shared_ptr<Link> dial_once(asio::io_context& io, const Endpoint& endpoint, int rank,
                                Clock::time_point deadline) {
  struct Round {
    std::deque<std::shared_ptr<Link>> connected;
    std::size_t connecting = 0;
    std::shared_ptr<Link> welcomed;
    std::size_t unanswered = 0;
  };
  const auto round = std::make_shared<Round>();  // handlers can outlive this call
  for (const std::string& address : endpoint.addresses) {
    const auto socket = std::make_shared<tcp::socket>(io);
    ++round->connecting;
    socket->async_connect({asio::ip::make_address(address), endpoint.port},
                          [round, socket](error_code error) {
                            --round->connecting;
                            if (!error)
                              round->connected.push_back(std::make_shared<Link>(std::move(*socket)));
                          });
  }
  while (!round->welcomed) {
    run_until(io, deadline, [&] { return !round->connected.empty() || round->connecting == 0; });
    if (round->connected.empty()) break;
    const auto link = round->connected.front();
    round->connected.pop_front();
    link->send({.type = Message::Type::hello,
                .number = static_cast<std::uint64_t>(rank),
                .token = endpoint.hello_token});
    ++round->unanswered;
    link->receive_one(
        Link::greeting_limit, [round, link, token = endpoint.welcome_token](const auto& answer) {
          --round->unanswered;
          if (answer && answer->type == Message::Type::welcome && same_token(answer->token, token))
            round->welcomed = link;
        });
    // A stranger may stay silent, so it gets only part of the time while there are others to try.
    const bool others = round->connecting > 0 || !round->connected.empty();
    run_until(io, others ? Clock::now() + (deadline - Clock::now()) / 2 : deadline,
              [&] { return round->welcomed || round->unanswered == 0; });
  }
  return round->welcomed;
}

}  // namespace

Link::Link(tcp::socket socket) : socket_(std::move(socket)) {
  close_on_exec(socket_.native_handle());
  error_code ignored;
  static_cast<void>(socket_.set_option(tcp::no_delay{true}, ignored));
  static_cast<void>(socket_.non_blocking(true, ignored));
}

void Link::receive_one(std::size_t limit, Handler handler) {
  auto on_length = [self = shared_from_this(), limit, handler = std::move(handler)](error_code error,
                                                                                    std::size_t) {
    std::size_t length = 0;
    for (std::size_t i = 0; i < self->length_.size(); ++i) length |= std::size_t{self->length_[i]} << (8 * i);
    if (error || length > limit) return handler(std::nullopt);
    self->incoming_.resize(length);
    asio::async_read(self->socket_, asio::buffer(self->incoming_),
                     [self, handler](error_code failed, std::size_t) {
                       const std::string bytes = std::exchange(self->incoming_, {});
                       handler(failed ? std::nullopt : decode_message(bytes));
                     });
  };
  asio::async_read(socket_, asio::buffer(length_), std::move(on_length));
}

void Link::receive_all(Handler handler) {
  receive_one(message_limit,
              [self = shared_from_this(), handler = std::move(handler)](std::optional<Message> message) {
                if (message) {
                  self->receive_all(handler);
                } else {
                  self->close();
                }
                handler(std::move(message));
              });
}

void Link::send(const Message& message) {
  if (outgoing_.size() > message_limit) return;
  const std::string bytes = encode(message);
  for (std::size_t i = 0; i < length_.size(); ++i) outgoing_ += static_cast<char>(bytes.size() >> (8 * i));
  outgoing_ += bytes;
  flush();
}

/// Writes at once where it can, so that a last word is out before its process ends.
void Link::flush() {
  error_code error;
  while (!outgoing_.empty() && !error) outgoing_.erase(0, socket_.write_some(asio::buffer(outgoing_), error));
  if (error != asio::error::would_block) return outgoing_.clear();  // The reading side reports a broken link.
  if (std::exchange(waiting_to_write_, true)) return;
  socket_.async_wait(tcp::socket::wait_write, [self = shared_from_this()](error_code failed) {
    self->waiting_to_write_ = false;
    if (!failed) self->flush();
  });
}

void Link::close() {
  error_code ignored;
  static_cast<void>(socket_.close(ignored));
}

Listener::Listener(asio::io_context& io, const Addresses& addresses, int size, Admit admit)
    : acceptor_(io, {asio::ip::make_address(addresses.listen), 0}),
      endpoint_{addresses.dial, acceptor_.local_endpoint().port(), make_token(), make_token()},
      admit_(std::move(admit)),
      admitted_(static_cast<std::size_t>(size)),
      missing_(size - 1) {
  close_on_exec(acceptor_.native_handle());
  admitted_.front() = true;
  accept();
}

void Listener::accept() {
  acceptor_.async_accept([this](error_code error, tcp::socket socket) {
    if (error == asio::error::operation_aborted || !acceptor_.is_open()) return;
    if (error == asio::error::no_descriptors && pending_.empty()) return close();
    // The oldest has had the longest to say hello. A rank that is dropped dials again.
    if (pending_.size() >= most_pending || error == asio::error::no_descriptors) {
      pending_.front()->close();
      pending_.pop_front();
    }
    if (!error) {
      const auto link = pending_.emplace_back(std::make_shared<Link>(std::move(socket)));
      link->receive_one(Link::greeting_limit, [this, link](const auto& hello) { greet(link, hello); });
    }
    accept();
  });
}

void Listener::greet(const std::shared_ptr<Link>& link, const std::optional<Message>& hello) {
  const bool was_pending = pending_.remove(link) > 0;
  if (!was_pending || !hello || hello->type != Message::Type::hello ||
      !same_token(hello->token, endpoint_.hello_token) || hello->number >= admitted_.size() ||
      admitted_[hello->number]) {
    return link->close();
  }
  admitted_[hello->number] = true;
  if (--missing_ == 0) close();
  link->send({.type = Message::Type::welcome, .token = endpoint_.welcome_token});
  admit_(static_cast<int>(hello->number), link);
}

void Listener::close() {
  error_code ignored;
  static_cast<void>(acceptor_.close(ignored));
  for (const auto& link : std::exchange(pending_, {})) link->close();
}

std::optional<tcp::socket> dial(asio::io_context& owner, const Endpoint& endpoint, int rank,
                                std::chrono::milliseconds time_limit) {
  constexpr int most_rounds = 5;
  const auto deadline = Clock::now() + time_limit;
  asio::io_context io;
  for (int round = 0; round < most_rounds && Clock::now() < deadline; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50 * round));
    if (const auto link = dial_once(io, endpoint, rank, deadline)) {
      const auto protocol = link->socket().local_endpoint().protocol();
      return tcp::socket{owner, protocol, link->socket().release()};
    }
  }
  return std::nullopt;
}

}  // namespace dtest
