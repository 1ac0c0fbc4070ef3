#include "commands/doctor/reach.hpp"

#include "watchdog/channel.hpp"

#include <future>
#include <thread>

namespace dtest::doctor {

// The listener keeps the number 0 for itself.
struct Responder::Impl {
  Impl(const std::string& address, std::size_t calls)
      : listener(io, {address, {}}, static_cast<int>(calls) + 1, [](int, const std::shared_ptr<Link>&) {}) {}

  asio::io_context io;
  Listener listener;
  std::thread thread{[this] { io.run(); }};
};

Responder::Responder(const std::string& address, std::size_t calls)
    : impl_(std::make_unique<Impl>(address, calls)) {}

Responder::~Responder() {
  impl_->io.stop();
  impl_->thread.join();
}

const Endpoint& Responder::endpoint() const { return impl_->listener.endpoint(); }

std::vector<std::size_t> call_all(const std::vector<std::pair<std::size_t, Endpoint>>& calls,
                                  double seconds) {
  const std::chrono::milliseconds time_limit{static_cast<int>(1000 * seconds)};
  std::vector<std::future<bool>> attempts;
  attempts.reserve(calls.size());
  for (const auto& call : calls) {
    attempts.push_back(std::async(std::launch::async, [&call, time_limit] {
      asio::io_context io;
      return dial(io, call.second, static_cast<int>(call.first) + 1, time_limit).has_value();
    }));
  }
  std::vector<std::size_t> answered;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (attempts[i].get()) answered.push_back(calls[i].first);
  }
  return answered;
}

}  // namespace dtest::doctor
