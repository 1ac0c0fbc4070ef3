// How NCCL reads its configuration files, and finds its plugins and its interface. Pure.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "doctor/facts.hpp"

namespace dtest::doctor {

/// A major and a minor version.
using Release = std::pair<int, int>;

/// "12.4.1" as {12, 4}; {0, 0} for an empty text.
Release release_of(const std::string& version);

struct NcclFile {
  Settings settings;  ///< As NCCL takes them.
  /// Lines that it takes otherwise than they were meant. They are not quoted, as a file may hold secrets.
  std::vector<std::string> faults;
};

NcclFile parse_nccl_file(std::string_view text, const std::string& path);

struct PluginKind {
  const char* kind;
  const char* variable;
};

inline constexpr auto plugin_kinds = std::to_array<PluginKind>({{"net", "NCCL_NET_PLUGIN"},
                                                                {"gin", "NCCL_GIN_PLUGIN"},
                                                                {"rma", "NCCL_RMA_PLUGIN"},
                                                                {"tuner", "NCCL_TUNER_PLUGIN"},
                                                                {"profiler", "NCCL_PROFILER_PLUGIN"},
                                                                {"env", "NCCL_ENV_PLUGIN"}});

/// The names that NCCL gives dlopen, in order.
std::vector<std::string> plugin_files(const std::string& kind, const std::string& asked);

/// The interface on which this rank's NCCL would meet the others. Null if none fits its settings.
const Interface* bootstrap_interface(const Facts& facts);

}  // namespace dtest::doctor
