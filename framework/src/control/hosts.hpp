#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace dtest {

/// "host a", "hosts a, b" or "hosts a, b, c, d and 9 more".
inline std::string name_hosts(const std::vector<std::string>& hosts) {
  const std::size_t shown = std::min<std::size_t>(hosts.size(), 4);
  std::string text = hosts.size() == 1 ? "host" : "hosts";
  for (std::size_t i = 0; i < shown; ++i) text += (i == 0 ? " " : ", ") + hosts[i];
  return shown == hosts.size() ? text : text + " and " + std::to_string(hosts.size() - shown) + " more";
}

}  // namespace dtest
