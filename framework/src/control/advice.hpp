#pragma once

namespace dtest {

/// The last line of a message about a start-up that failed for more than a slip in the options.
inline constexpr const char* see_doctor = "`dtest doctor`, started the same way, checks the set-up.";

}  // namespace dtest
