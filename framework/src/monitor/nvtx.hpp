#pragma once

namespace dtest::monitor {

/// Marks its scope for a tool such as Nsight Systems. Without one it does nothing.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name);
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();
};

}  // namespace dtest::monitor
