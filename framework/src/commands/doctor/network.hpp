// Which hosts should try to reach which, and what their attempts show. Pure.
#pragma once

#include "preflight/diagnostics.hpp"

namespace dtest::doctor {

using namespace preflight;

/// One attempt, between the first ranks of two hosts.
struct Route {
  enum class Way : std::uint8_t {
    any,      ///< TCP, to any of the host's addresses.
    nccl,     ///< TCP, to the one that NCCL would choose.
    control,  ///< TCP, to the one that --control-address names.
    mpi,      ///< A message of MPI's.
  };
  enum class Result : std::uint8_t { untried, works, fails };

  int from = 0;
  int to = 0;
  Way way = Way::any;
  std::vector<std::string> addresses;
  Result result = Result::untried;
};

/// Up to this many hosts, each tries every other. Beyond, it tries rank 0's and those 1, 2, 4 ... places on.
inline constexpr std::size_t most_hosts_in_full = 16;

/// `control` is the address that --control-address names, if it does.
std::vector<Route> plan_routes(const Ranks& ranks, bool on_nccl, const std::string& control);

/// Whether the hosts differ only in name, so that loopback joins them.
bool share_a_network_stack(const Ranks& ranks);

Check check_interfaces(const Ranks& ranks);
Check check_network(const Ranks& ranks, const std::vector<Route>& routes);

}  // namespace dtest::doctor
