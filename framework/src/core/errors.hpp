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

/// The device is unusable until the process ends.
class DeviceLost : public Error {
 public:
  using Error::Error;
};

/// Unwinds a test body whose case is over. It is no std::exception, so that a test's own handlers let it
/// pass.
struct Cancelled {};

}  // namespace dtest
