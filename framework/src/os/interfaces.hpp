#pragma once

#include <string>
#include <vector>

namespace dtest {

/// One address of a network interface that is up.
struct Interface {
  std::string name;
  std::string address;
  bool loopback = false;
  bool ipv6 = false;
  bool running = true;  ///< False without a carrier.

  /// Such an address means nothing on another host.
  [[nodiscard]] bool is_link_local() const { return address.starts_with("fe80:"); }
};

/// This host's addresses, in the kernel's order, with IPv4 first.
std::vector<Interface> interfaces();

/// The addresses that other hosts can try. One socket listens on one family, so IPv6 serves only where there
/// is nothing else.
std::vector<std::string> outward_addresses(const std::vector<Interface>& all);

/// The address to listen on for all of `addresses`, which are of one family.
std::string wildcard_for(const std::vector<std::string>& addresses);

}  // namespace dtest
