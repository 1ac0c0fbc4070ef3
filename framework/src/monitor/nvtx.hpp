#pragma once

namespace dtest::monitor {

/// Marks its scope for a tool such as Nsight Systems. Without one it does nothing.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name);
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();  // NOLINT(performance-trivially-destructible): only in a build without NVTX
};

}  // namespace dtest::monitor
