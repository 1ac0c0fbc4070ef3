#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dtest {

/// How to reach the coordinator. It travels by MPI, so only the job's ranks know the tokens.
struct Endpoint {
  std::vector<std::string> addresses;  ///< Empty if there is no side channel.
  std::uint16_t port = 0;
  std::string hello_token;
  std::string welcome_token;  ///< Tells the coordinator from a stranger that has its address on another host.
};

/// Where the coordinator listens, and what the ranks are told to try.
struct Addresses {
  std::string listen;
  std::vector<std::string> dial;
};

/// `choice` is the value of --control-address: empty, "off", an address or an interface of this host.
/// Throws UsageError for any other.
Addresses choose_addresses(const std::string& choice, bool one_host);

/// 128 random bits.
std::string make_token();

}  // namespace dtest
