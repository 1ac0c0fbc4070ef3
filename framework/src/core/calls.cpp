#include "core/calls.hpp"

#include <fmt/format.h>

namespace dtest {

std::vector<Collective> all_collectives() {
  std::vector<Collective> all;
  while (!name(static_cast<Collective>(all.size())).empty())
    all.push_back(static_cast<Collective>(all.size()));
  return all;
}

u64 size_of_call(const Call& call, int ranks) {
  return call.count * size_of(call.dtype) *
         static_cast<u64>(traits_of(call.collective).has_blocks() ? ranks : 1);
}

std::string describe(const Call& call) {
  const Collective collective = call.collective;
  if (collective == Collective::barrier) return fmt::format("{}()", name(collective));
  if (collective == Collective::signal) return fmt::format("signal(to {})", call.root);
  if (collective == Collective::wait_signals)
    return fmt::format("wait_signals({}, the first from {})", call.count, call.root);
  const std::string_view role = has_root(collective) ? "root" : traits_of(collective).peer;
  const bool has_count = !is_uneven(collective) || call.count > 0;
  return fmt::format("{}({}{}{}{})", name(collective), name(call.dtype),
                     reduces(collective) ? fmt::format(", {}", name(call.op)) : "",
                     has_count ? fmt::format(", {}", call.count) : "",
                     role.empty() ? "" : fmt::format(", {} {}", role, call.root));
}

}  // namespace dtest
