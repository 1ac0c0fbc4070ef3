#pragma once

#include <string>

#include "core/errors.hpp"

namespace dtest {

/// Calls `work`, and puts `prefix` before the message of its UsageError, to say where the bad input is.
template <class Work>
auto prefixed(const std::string& prefix, Work work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw UsageError(prefix + error.what());
  }
}

}  // namespace dtest
