// Failed checks that cannot be given to a case where they happen: in a child process, a thread that outlived
// its case, or a destructor after it. They wait in memory that a rank shares with the children that it forks.
#pragma once

#include <optional>

#include "blame/rank_state.hpp"

namespace dtest::strays {

/// Call it before anything forks.
void open();

/// Whether this process was forked from the one that called `open`.
bool in_child();

/// For any thread and any child. `serial` is the stage of the case that may still claim it.
void add(const Finding& finding, std::optional<std::uint64_t> serial = {});

/// Takes those that were added for this stage.
std::vector<Finding> claim(std::uint64_t serial);

/// Takes all but those of the stage that is running.
std::vector<Finding> take_unclaimed(std::uint64_t running);

}  // namespace dtest::strays
