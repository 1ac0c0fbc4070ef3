#include "watchdog/channel.hpp"

#include <future>
#include <thread>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "support.hpp"

namespace dtest::testing {
namespace {

using namespace std::chrono_literals;
using asio::ip::tcp;

/// A listener for three ranks, on a thread of its own.
struct Server {
  ~Server() {
    io.stop();
    thread.join();
  }

  tcp::socket connect(const std::string& bytes) {
    tcp::socket socket{client};
    socket.connect({asio::ip::make_address("127.0.0.1"), endpoint.port});
    asio::write(socket, asio::buffer(bytes));
    return socket;
  }

  bool joins(int rank, const Endpoint& with) { return dial(client, with, rank, 2s).has_value(); }

  asio::io_context io;
  asio::io_context client;
  Listener listener{io, choose_addresses("", true), 3, [](int, const std::shared_ptr<Link>&) {}};
  Endpoint endpoint = listener.endpoint();
  std::thread thread{[this] { io.run(); }};
};

bool is_dropped(tcp::socket& socket) {
  boost::system::error_code error;
  std::array<char, 1> byte{};
  return asio::read(socket, asio::buffer(byte), error) == 0;
}

TEST_SUITE("channel") {
  TEST_CASE("one host listens on loopback, and an override must be this host's") {
    CHECK(choose_addresses("", true).listen == "127.0.0.1");
    CHECK(choose_addresses("lo", false).listen == "127.0.0.1");
    CHECK(choose_addresses("off", true).dial.empty());
    CHECK(std::ranges::count(choose_addresses("", false).dial, "127.0.0.1") == 0);
    CHECK(refusal([] { choose_addresses("no-such-if", true); }) == Has{"lo (127.0.0.1)"});
  }

  TEST_CASE_FIXTURE(Server, "only a rank with the token gets in, and only once") {
    Endpoint forged = endpoint;
    forged.hello_token = make_token();
    CHECK_FALSE(joins(1, forged));
    CHECK_FALSE(joins(0, endpoint));
    CHECK_FALSE(joins(3, endpoint));
    CHECK(joins(1, endpoint));
    CHECK_FALSE(joins(1, endpoint));
    CHECK(joins(2, endpoint));
    CHECK_THROWS(connect(""));
  }

  TEST_CASE_FIXTURE(Server, "garbage and idle connections are dropped, and change nothing") {
    using namespace std::string_literals;
    for (const std::string& garbage :
         {"GET / HTTP/1.1\r\n\r\n"s, "\xff\xff\xff\x7f"s, "\2\0\0\0{}"s, "\0\0\0\0"s}) {
      tcp::socket stray = connect(garbage);
      CHECK(is_dropped(stray));
    }
    std::vector<tcp::socket> idle;
    while (idle.size() <= Listener::most_pending) idle.push_back(connect(""));
    CHECK(is_dropped(idle.front()));
    CHECK(joins(1, endpoint));
  }

  TEST_CASE_FIXTURE(Server, "a rank finds the coordinator among addresses that refuse or stay silent") {
    const tcp::acceptor stranger{client, {asio::ip::make_address("127.0.0.3"), endpoint.port}};
    endpoint.addresses = {"127.0.0.2", "127.0.0.3"};
    CHECK_FALSE(dial(client, endpoint, 1, 200ms));
    endpoint.addresses.emplace_back("127.0.0.1");
    CHECK(joins(1, endpoint));
  }
}

}  // namespace
}  // namespace dtest::testing
