#pragma once

#include <map>
#include <string>
#include <vector>

namespace dtest {

/// Which cases the user asked for.
struct Selection {
  std::vector<std::string> suites;
  std::vector<std::string> cases;                        ///< Globs or whole ids.
  std::map<std::string, std::vector<std::string>> axes;  ///< Replacement values, as typed.
  std::vector<std::string> excluded;                     ///< Globs.
};

}  // namespace dtest
