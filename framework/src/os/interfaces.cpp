#include "os/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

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

}  // namespace dtest
