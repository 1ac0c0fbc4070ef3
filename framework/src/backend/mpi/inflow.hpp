// Whether this rank has had data from others. From then on, a check that fails may show another rank's fault.
// A test's own calls of MPI are seen through MPI's profiling interface.
#pragma once

namespace dtest::inflow {

void begin_case();
void note();

[[nodiscard]] bool in_this_case();
[[nodiscard]] bool in_any_case();

/// Whether the test has asked MPI for news in the last moments, as a rank does that waits in a loop of its
/// own.
[[nodiscard]] bool is_polling();

/// While it lives, this thread's calls of MPI are dtest's own, and count only through `note`.
class OwnCalls {
 public:
  OwnCalls();
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls();
};

}  // namespace dtest::inflow
