#pragma once

#include "cli/command.hpp"

namespace dtest {

/// The test run comes first. The list is never destroyed.
Commands all_commands();

}  // namespace dtest
