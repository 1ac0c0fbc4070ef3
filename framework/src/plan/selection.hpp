#pragma once

#include <map>
#include <string>
#include <vector>

namespace dtest {

struct Shard {
  std::size_t number = 1;  ///< From 1.
  std::size_t count = 1;
};

/// Which cases the user asked for.
struct Selection {
  std::vector<std::string> suites;

  std::vector<std::string> cases;                        ///< Globs or whole ids.
  std::map<std::string, std::vector<std::string>> axes;  ///< Replacement values, as typed.
  std::vector<std::string> excluded;                     ///< Globs.
  Shard shard;                                           ///< For `take_shard`, once the plan is made.
  std::vector<std::string> tests;  ///< Whole paths, in which no character is a wildcard.
};

}  // namespace dtest
