// Work that may crash or hang, in a child process whose parent lives to tell.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace dtest {

struct IsolatedEnd {
  enum class How : std::uint8_t { returned, died, hung, interrupted };

  How how = How::returned;
  std::string last_line;  ///< The latest that it passed to `Progress`.
  std::string text;       ///< "crashed with SIGSEGV", unless it returned.
};

/// Passes one line to the parent, which then waits so many seconds for the next, or for the end.
using Progress = std::function<void(const std::string& line, double seconds)>;

/// Call it while the process has one thread. A `hidden` child has none of the parent's open files, so that no
/// launcher waits for one that is stuck in a driver.
IsolatedEnd run_isolated(const std::function<void(const Progress&)>& work, bool hidden);

}  // namespace dtest
