// The program's side of the NCCL profiler plugin, which serves as the monitor's CallProfiler.
#pragma once

namespace dtest::monitor {

/// Call it before the first communicator. Throws SetupError.
void load_nccl_profiler(int nccl_version, int device);

/// What this thread asks of NCCL in this scope is no direct call.
class OwnCall {
 public:
  OwnCall();
  OwnCall(const OwnCall&) = delete;
  OwnCall& operator=(const OwnCall&) = delete;
  ~OwnCall();
};

}  // namespace dtest::monitor
