// Loads the libraries that NCCL would load by itself, and tells whether it could use them.
#pragma once

#include <string_view>

#include "preflight/facts.hpp"

namespace dtest::preflight {

/// Sets `Setting::read` for each name that is among a library's `constants`.
void mark_read(Settings& settings, std::string_view constants);

/// Fills in `Facts::plugins` and `Facts::verbs_error`. `nccl` holds the constants of the loaded NCCL, if any.
void add_plugins(Facts& facts, std::string_view nccl);

}  // namespace dtest::preflight
