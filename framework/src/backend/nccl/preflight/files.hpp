// Reads NCCL's settings from the environment and its configuration files, and looks at the files they name.
#pragma once

#include "backend/nccl/preflight/rules.hpp"
#include "preflight/facts.hpp"
#include "util/files.hpp"

namespace dtest::preflight {

inline constexpr std::size_t most_conf_bytes = std::size_t{64} << 10;
inline constexpr std::size_t most_xml_bytes = std::size_t{64} << 20;

/// Fills in `settings`, `file_faults`, `missing_files` and `endless_files`, as that release of NCCL would
/// find them. `nccl` is {0, 0} if none is loaded.
void add_settings(Facts& facts, Release nccl);

}  // namespace dtest::preflight
