// Which options there are, and what each does with its value.
#pragma once

#include "runner/options.hpp"

namespace dtest {

struct Option {
  const char* name;
  const char* argument;  ///< Null for a switch.
  const char* help;      ///< Null for one that `dtest launch` passes.
  /// Null for one of a command's own. Throws UsageError.
  void (*apply)(Options&, const std::string& name, const std::string& value);
  bool repeatable = false;
  char letter = 0;
};

struct Section {
  const char* title;
  std::vector<Option> options;
};

using Sections = std::vector<Section>;

/// Those of a test run.
const Sections& common_sections();

/// The command's own options, and the common ones that it takes. `command` is null for a test run.
Sections sections_of(const Command* command);

/// Null if there is none.
const Option* find_option(const Sections& sections, std::string_view name);

}  // namespace dtest
