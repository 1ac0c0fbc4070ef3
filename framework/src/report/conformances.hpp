// What the cases of each user's collective covered. The journal has these by name in its section
// "conformances".
#pragma once

#include <set>

#include "core/json.hpp"
#include "report/run.hpp"

namespace dtest {

inline constexpr const char* conformances_section = "conformances";

/// Of the cases that ran and had elements.
struct Conformance {
  std::uint64_t cases = 0;
  std::set<std::string> dtypes;
  std::set<std::string> ops;
  std::set<int> group_sizes;
  std::uint64_t min_count = 0;
  std::uint64_t max_count = 0;

  void add(const std::string& id, int ranks);
};

void to_json(Json& json, const Conformance& conformance);
void from_json(const Json& json, Conformance& conformance);

/// One for each, for the end of the console's text.
std::vector<std::string> conformance_lines(const Run& run);

}  // namespace dtest
