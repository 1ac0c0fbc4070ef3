// What a library checks of its own set-up in every run. Each is asked whichever backend runs, so that it can
// refuse an option that would have no effect without it.
#pragma once

#include <optional>
#include <set>

#include "core/result.hpp"
#include "preflight/diagnostics.hpp"

namespace dtest {

/// What the options of a run ask of the library.
struct LibraryRequest {
  std::string backend;    ///< The one that runs.
  bool is_named = false;  ///< Whether --backend chose it.
  bool only_lists = false;
  std::string folder;               ///< Of --nccl-lib.
  std::vector<std::string> varied;  ///< The variables of --env-matrix.
  std::string transport;            ///< Of --expect-transport.
  std::string network;              ///< The communicators' option net_name.
};

struct LibraryChecks {
  /// On each rank, before the backend starts: adds the library's facts. Throws UsageError or SetupError.
  void (*prepare)(const LibraryRequest& request, preflight::Facts& facts);
  /// On rank 0. What the checks find becomes warnings.
  std::vector<preflight::Check> (*judge)(const preflight::Ranks& ranks);
  /// On rank 0, after the last case. `transports` are those of the whole run, and `ranks` are not idle.
  std::optional<Failure> (*judge_transports)(const std::set<std::string>& transports,
                                             const preflight::Ranks& ranks, const LibraryRequest& request);
};

/// It is in a build without CUDA too.
extern const LibraryChecks nccl_checks;

inline constexpr std::array all_library_checks{&nccl_checks};

}  // namespace dtest
