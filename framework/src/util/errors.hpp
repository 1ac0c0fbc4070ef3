#pragma once

#include <dtest/types.hpp>

namespace dtest {

/// Bad usage or set-up: one message and exit code 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The hosts, devices or libraries are not what the run needs. Unlike a slip in the options, this is a result
/// of the run, and goes into its reports.
class SetupError : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Unwinds a test body whose case is over. It is no std::exception, so that a test's own handlers let it
/// pass.
struct Cancelled {};

/// The last line of a message about a start-up that failed for more than a slip in the options.
inline constexpr const char* see_doctor = "`dtest doctor`, started the same way, checks the set-up.";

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
