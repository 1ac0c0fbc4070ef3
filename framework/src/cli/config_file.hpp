#pragma once

#include <string>
#include <vector>

namespace dtest {

struct Setting {
  int line = 0;
  std::string name;
  std::string value;
  bool has_value = false;
};

/// Reads `name = value` lines as editors on any system save them. Throws UsageError, naming the line.
/// Boost's reader is not used: it cuts a value at any '#', and takes no BOM and no quotes.
std::vector<Setting> parse_config(std::string bytes);

}  // namespace dtest
