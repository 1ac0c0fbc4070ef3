// The program's side of the NCCL profiler plugin: what NCCL chose for dtest's calls, and the calls that a
// test makes itself.
#pragma once

#include <cstdint>
#include <string_view>

namespace dtest::monitor {

/// Spelt as for --algo and --proto; empty if unknown.
struct Choice {
  std::string_view algorithm;
  std::string_view protocol;
};

/// Before the first communicator. Throws UsageError.
void load_nccl_profiler(int nccl_version, int device);
inline bool nccl_profiler_loaded = false;
/// Whether NCCL has taken it up.
bool is_nccl_profiler_live();

/// A ticket for the next OwnCall on this thread.
std::uint64_t expect_own_call();
/// Known once NCCL has launched the call, and for the next few thousand calls. For any thread.
Choice choice_of(std::uint64_t ticket);

/// What this thread asks of NCCL in this scope is no direct call.
class OwnCall {
 public:
  OwnCall();
  OwnCall(const OwnCall&) = delete;
  OwnCall& operator=(const OwnCall&) = delete;
  ~OwnCall();
};

/// Publishes the direct calls that NCCL has not launched.
void flush_direct_calls();

}  // namespace dtest::monitor
