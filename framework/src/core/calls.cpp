#include "core/calls.hpp"

#include <array>

#include <fmt/format.h>

namespace dtest {

std::string_view name(Collective collective) {
  constexpr auto names = std::to_array<std::string_view>(
      {"all_reduce", "broadcast", "reduce", "all_gather", "reduce_scatter", "all_to_all", "all_to_all_v",
       "gather", "scatter", "send_recv", "send", "recv", "library_barrier"});
  return names.at(static_cast<std::size_t>(collective));
}

std::string describe(const Call& call) {
  const Collective collective = call.collective;
  if (collective == Collective::barrier) return fmt::format("{}()", name(collective));
  const char* role = has_root(collective)                  ? "root"
                     : collective == Collective::send      ? "to"
                     : collective == Collective::recv      ? "from"
                     : collective == Collective::send_recv ? "shift"
                                                           : nullptr;
  const bool has_count = collective != Collective::all_to_all_v || call.count > 0;
  return fmt::format("{}({}{}{}{})", name(collective), name(call.dtype),
                     reduces(collective) ? fmt::format(", {}", name(call.op)) : "",
                     has_count ? fmt::format(", {}", call.count) : "",
                     role == nullptr ? "" : fmt::format(", {} {}", role, call.root));
}

}  // namespace dtest
