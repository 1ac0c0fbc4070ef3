#pragma once

namespace dtest {

/// What a library promises about one reduction beyond ordinary arithmetic. The `special` pattern
/// leaves out the values whose result is not promised.
struct Semantics {
  bool keeps_subnormals = true;
  bool nan_loses_min_max = false;  ///< As fmin and fmax.
};

}  // namespace dtest
