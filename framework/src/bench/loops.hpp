// The timed loops of collectives.
#pragma once

#include "bench/sampler.hpp"

namespace dtest::bench {

/// Makes one turn's calls on a World. With true, the last of them uses the last call's buffers.
using Turn = std::function<void(bool is_last)>;

/// It checks the calls once, and then hands them straight to the backend: no gate, record or lock is timed.
std::unique_ptr<Loop> library_loop(detail::Team& team, const Step& step, const Issue& issue, Turn turn);

/// For code that needs each of its calls complete. They pass no gates.
std::unique_ptr<Loop> own_loop(detail::Team& team, Turn turn);

}  // namespace dtest::bench
