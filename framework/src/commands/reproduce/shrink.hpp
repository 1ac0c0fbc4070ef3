// Makes a recording of calls as small and plain as it can be while it still fails. It decides only; the
// caller runs each script, in a job of its own, since a library may keep state for as long as its process
// lives.
#pragma once

#include <functional>
#include <optional>

#include "commands/reproduce/showing.hpp"

namespace dtest::reproduce {

using RunScript = std::function<Showing(const CallScript&)>;

struct Shrunk {
  CallScript script;
  Showing showing;
  bool comes_and_goes = false;  ///< If so, `showing` has the rate.
};

/// Nothing if no part of the recording shows the fault.
std::optional<Shrunk> shrink(const CallScript& recording, const RunScript& run);

}  // namespace dtest::reproduce
