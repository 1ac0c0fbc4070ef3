#include "watchdog/endpoint.hpp"

#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "os/interfaces.hpp"
#include "util/errors.hpp"

namespace dtest {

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
