// What a rank finds out about itself when the coordinator asks.
#pragma once

#include <functional>

#include "watchdog/recorder.hpp"

namespace dtest {

/// For the watchdog's thread, at the end of a run: it halts the recorder and ends the capture. If the stage
/// has `hung`, it also looks at the main thread's stack and asks `device_is_behind`, which may be empty.
RankState examine(Recorder& recorder, bool hung, const std::function<bool()>& device_is_behind);

}  // namespace dtest
