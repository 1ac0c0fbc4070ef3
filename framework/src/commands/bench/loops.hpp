// The timed loops of collectives.
#pragma once

#include "commands/bench/sampler.hpp"

namespace dtest::bench {

/// Makes one turn's calls on a World, with that set of buffers. A loop goes round the sets from 0 to `sets` -
/// 1, also from one trial to the next. The set with the number `sets` is for the last turn of all.
using Turn = std::function<void(std::size_t set)>;

/// It checks the calls once, and then hands them straight to the backend: no gate, record or lock is timed.
std::unique_ptr<Loop> library_loop(detail::Team& team, const Step& step, const Issue& issue, Turn turn,
                                   std::size_t sets = 1);

/// For a user's own collective, which needs each of its calls to complete. The calls pass no gates.
std::unique_ptr<Loop> own_loop(detail::Team& team, Turn turn, std::size_t sets);

}  // namespace dtest::bench
