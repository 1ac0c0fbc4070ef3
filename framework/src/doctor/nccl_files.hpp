// Reads NCCL's settings from the environment and its configuration files, and looks at the files they name.
#pragma once

#include <filesystem>

#include "doctor/facts.hpp"
#include "doctor/nccl_rules.hpp"

namespace dtest::doctor {

inline constexpr std::size_t most_conf_bytes = std::size_t{64} << 10;
inline constexpr std::size_t most_xml_bytes = std::size_t{64} << 20;

/// The start of a plain file, or nothing.
std::string head_of(const std::filesystem::path& path, std::size_t most);

/// Fills in `settings`, `file_faults`, `missing_files` and `endless_files`, as that release of NCCL would
/// find them. `nccl` is {0, 0} if none is loaded.
void add_settings(Facts& facts, Release nccl);

}  // namespace dtest::doctor
