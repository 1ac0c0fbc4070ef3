// Trying TCP between two ranks, with the side channel's own greeting, so that only the job's ranks count.
#pragma once

#include <memory>

#include "watchdog/endpoint.hpp"

namespace dtest::doctor {

/// Answers each of the calls 0 to `calls` - 1 once, on a thread of its own.
class Responder {
 public:
  /// Throws if it cannot listen.
  Responder(const std::string& address, std::size_t calls);
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  ~Responder();

  /// Without addresses.
  [[nodiscard]] const Endpoint& endpoint() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Makes the calls at once, and returns the numbers of those that were answered in time.
std::vector<std::size_t> call_all(const std::vector<std::pair<std::size_t, Endpoint>>& calls, double seconds);

}  // namespace dtest::doctor
