#include <algorithm>
#include <array>

#include "backend/registry.hpp"
#include "core/comm_options.hpp"
#include "platform/registry.hpp"

namespace dtest {
namespace {

std::vector<BackendEntry>& entries() {
  static std::vector<BackendEntry> all = [] {
    std::vector built_in{mpi_entry()};
    if (auto nccl = nccl_entry()) built_in.push_back(std::move(*nccl));
    return built_in;
  }();
  return all;
}

}  // namespace

std::string_view name(Extension extension) {
  constexpr auto names = std::to_array<std::string_view>(
      {"collectives on windows", "copy-engine collectives", "choice of a kernel for one call",
       "one-sided calls", "scalar on the device", "shrink that aborts", "revoke", "grow",
       "suspend and resume", "scalable start", "communicator for several GPUs of one process",
       "in-place all-to-all", "uneven all-gather", "uneven reduce-scatter", "scans"});
  return names.at(static_cast<std::size_t>(extension));
}

bool register_backend(BackendEntry entry) {
  for (const CommOptionKey& key : entry.options) add_comm_option_key(key);
  entries().push_back(std::move(entry));
  return true;
}

const std::vector<BackendEntry>& backends() { return entries(); }

const BackendEntry* find_backend(std::string_view name) {
  const auto found = std::ranges::find(entries(), name, &BackendEntry::name);
  if (found == entries().end()) return nullptr;
  // Registering happens before `main`, where there is no way to report these.
  if (std::ranges::count(entries(), name, &BackendEntry::name) > 1)
    throw Error("two backends are registered as '" + found->name + "'");
  if (found->platform != "cuda" && find_platform(found->platform) == nullptr)
    throw Error("the backend '" + found->name + "' asks for the platform '" + found->platform +
                "', which is not registered");
  return &*found;
}

}  // namespace dtest
