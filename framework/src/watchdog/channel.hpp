// The side channel: TCP between each watchdog and the coordinator. It works when MPI no longer does.
#pragma once

#include <utility>  // Boost 1.74's Asio forgets it

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "watchdog/endpoint.hpp"
#include "watchdog/message.hpp"

namespace dtest {

namespace asio = boost::asio;

/// Messages over one socket, each after its length in 4 bytes, lowest first. Use it on its io_context's
/// thread.
class Link : public std::enable_shared_from_this<Link> {
 public:
  static constexpr std::size_t greeting_limit = 256;
  static constexpr std::size_t message_limit = std::size_t{4} << 20;

  /// Gets no message when the link has closed or carried something else.
  using Handler = std::function<void(std::optional<Message>)>;

  explicit Link(asio::ip::tcp::socket socket);

  void receive_one(std::size_t limit, Handler handler);
  /// Until the link closes.
  void receive_all(Handler handler);
  /// Never blocks. Nothing more is queued for a peer that has stopped reading.
  void send(const Message& message);
  void close();

  asio::ip::tcp::socket& socket() { return socket_; }

 private:
  void flush();

  asio::ip::tcp::socket socket_;
  std::array<unsigned char, 4> length_{};
  std::string incoming_;
  std::string outgoing_;
  bool waiting_to_write_ = false;
};

/// Admits each rank once, by its token. Anything else that connects is dropped.
class Listener {
 public:
  static constexpr std::size_t most_pending = 256;

  using Admit = std::function<void(int rank, std::shared_ptr<Link>)>;

  /// Throws boost::system::system_error.
  Listener(asio::io_context& io, const Addresses& addresses, int size, Admit admit);

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
  /// Stops listening. This happens by itself when all ranks are in.
  void close();

 private:
  void accept();
  void greet(const std::shared_ptr<Link>& link, const std::optional<Message>& hello);

  asio::ip::tcp::acceptor acceptor_;
  Endpoint endpoint_;
  Admit admit_;
  std::vector<bool> admitted_;
  int missing_;
  std::list<std::shared_ptr<Link>> pending_;
};

/// Tries all addresses at once, and returns a socket of `owner` that was welcomed, if any was in time.
std::optional<asio::ip::tcp::socket> dial(asio::io_context& owner, const Endpoint& endpoint, int rank,
                                          std::chrono::milliseconds time_limit);

}  // namespace dtest
