#include "control/invitation.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "control/interfaces.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace dtest {

std::vector<Interface> interfaces() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{list, freeifaddrs};
  std::vector<Interface> found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const bool ipv6 = entry->ifa_addr->sa_family == AF_INET6;
    if (!ipv6 && entry->ifa_addr->sa_family != AF_INET) continue;
    std::array<char, NI_MAXHOST> text{};
    const socklen_t size = ipv6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
    if (getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
      continue;
    found.push_back({entry->ifa_name, text.data(), (entry->ifa_flags & IFF_LOOPBACK) != 0, ipv6,
                     (entry->ifa_flags & IFF_RUNNING) != 0});
  }
  std::ranges::stable_sort(found, {}, &Interface::ipv6);
  return found;
}

std::vector<std::string> outward_addresses(const std::vector<Interface>& all) {
  std::vector<std::string> addresses;
  for (const bool ipv6 : {false, true}) {
    for (const Interface& each : all) {
      if (each.ipv6 == ipv6 && !each.loopback && !each.is_link_local()) addresses.push_back(each.address);
    }
    if (!addresses.empty()) break;
  }
  return addresses;
}

std::string wildcard_for(const std::vector<std::string>& addresses) {
  return !addresses.empty() && addresses.front().find(':') != std::string::npos ? "::" : "0.0.0.0";
}

Addresses choose_addresses(const std::string& choice, bool one_host) {
  if (choice == "off") return {};
  if (choice.empty() && one_host) return {"127.0.0.1", {"127.0.0.1"}};

  const std::vector<Interface> all = interfaces();
  if (choice.empty()) {
    const std::vector<std::string> addresses = outward_addresses(all);
    return {wildcard_for(addresses), addresses};
  }

  std::vector<std::string> known;
  for (const Interface& interface : all) {
    if (interface.is_link_local()) continue;
    if (choice == interface.name || choice == interface.address)
      return {interface.address, {interface.address}};
    known.push_back(fmt::format("{} ({})", interface.name, interface.address));
  }
  throw UsageError(
      fmt::format("--control-address: '{}' is not off, nor an interface or address of rank 0's host: {}",
                  choice, fmt::join(known, ", ")));
}

std::string make_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace dtest
