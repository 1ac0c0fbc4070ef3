#pragma once

#include <dtest/backend.hpp>

namespace dtest {

/// Ends the groups that an exception has left open.
inline void end_groups(Backend& backend, int depth) {
  while (depth-- > 0) {
    try {
      backend.end_group();
    } catch (const Error&) {
      // ignored: it repeats the first error
    }
  }
}

}  // namespace dtest
