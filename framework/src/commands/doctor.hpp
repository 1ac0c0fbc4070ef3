#pragma once

namespace dtest {

/// The seconds that each step of `dtest doctor` gets without --timeout.
inline constexpr double doctor_timeout = 20;

}  // namespace dtest
